// The instructions of sm_80 and later that the tensor-core kernels are written against. The tests'
// stand-in for the driver has its own.
//
// With g = LANE / 4 and t = LANE % 4, a word of an 8 x 8 matrix of 16-bit values holds columns 2t
// and 2t + 1 of row g.

// sums[16, 8] += a[16, 16] * b[8, 16]^T, by a whole warp. The four matrices of `a` are its upper
// left, lower left, upper right and lower right; `b` has a left and a right one. A lane's sums are
// columns 2t and 2t + 1, of row g and then of row g + 8.
FUNCTION void mma(u32 type, float* sums, Words a, u32 b_left, u32 b_right) {
#define MMA(types)                                                 \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." types               \
      ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]) \
      : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "r"(b_left), "r"(b_right))
  if (type == kAsF16) {
    MMA("f16.f16");
  } else {
    MMA("bf16.bf16");
  }
#undef MMA
}

// Four 8 x 8 matrices from shared memory. Lane 8i + r gives the address of row r of matrix i.
#define LOAD_MATRICES(name, form)                                                             \
  FUNCTION Words name(const u8* row) {                                                        \
    Words words;                                                                              \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0,%1,%2,%3}, [%4];"      \
                 : "=r"(words.at[0]), "=r"(words.at[1]), "=r"(words.at[2]), "=r"(words.at[3]) \
                 : "r"((u32)__cvta_generic_to_shared(row))                                    \
                 : "memory");                                                                 \
    return words;                                                                             \
  }
LOAD_MATRICES(load_matrices, "")
LOAD_MATRICES(load_transposed, ".trans")

// As copy_later(), but 16 bytes that are absent become zeros.
FUNCTION void copy_or_clear_later(u8* to, const u8* from, bool is_present) {
  asm volatile(
      "cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"((u32)__cvta_generic_to_shared(to)),
      "l"(__cvta_generic_to_global(from)), "r"(is_present ? 16 : 0)
      : "memory");
}

template <int kNewest>
FUNCTION void await_batches_but() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kNewest) : "memory");
}
