// Stands in for code/tensor_cores.cu, after the PTX manual's fragment layouts. It is included among
// the kernels, whose names it uses.
#pragma once

// NOLINTBEGIN
// The hardware truncates its sums, and so does this.
void mma(u32 type, float* sums, Words a, u32 b_left, u32 b_right) {
  static const bool is_faulty = cuda_double::setting("CUDA_DOUBLE_FAULTY_MMA", 0) != 0;
  using Fragments = std::array<float, 12>;  // of a's four matrices and b's two
  const u32 words[6] = {a.at[0], a.at[1], a.at[2], a.at[3], b_left, b_right};
  Fragments own;
  for (u32 i = 0; i < 12; ++i) own[i] = widened(type, words[i / 2] >> i % 2 * 16);
  const cuda_double::Offer* offers = cuda_double::offer_to_warp(&own, sizeof own);
  double exact[4] = {sums[0], sums[1], sums[2], sums[3]};
  for (u32 t = is_faulty ? 1 : 0; t < 4; ++t) {
    const auto rows = cuda_double::offered<Fragments>(offers, LANE / 4 * 4 + t);
    for (u32 j = 0; j < 2; ++j) {
      const auto col = cuda_double::offered<Fragments>(offers, (LANE % 4 * 2 + j) * 4 + t);
      for (u32 h = 0; h < 2; ++h) {
        exact[2 * h + j] += double{rows[2 * h]} * col[8] + double{rows[2 * h + 1]} * col[9] +
                            double{rows[4 + 2 * h]} * col[10] + double{rows[5 + 2 * h]} * col[11];
      }
    }
  }
  for (u32 i = 0; i < 4; ++i)
    sums[i] = std::bit_cast<double>(std::bit_cast<u64>(exact[i]) >> 29 << 29);
}

Words load_matrices(const u8* row) {
  const uint4 own = *reinterpret_cast<const uint4*>(row);
  const cuda_double::Offer* offers = cuda_double::offer_to_warp(&own, sizeof own);
  Words words;
  for (u32 i = 0; i < 4; ++i)
    words.at[i] = cuda_double::offered<Words>(offers, 8 * i + LANE / 4).at[LANE % 4];
  return words;
}

Words load_transposed(const u8* row) {
  const uint4 own = *reinterpret_cast<const uint4*>(row);
  const cuda_double::Offer* offers = cuda_double::offer_to_warp(&own, sizeof own);
  Words words{};
  for (u32 i = 0; i < 8; ++i) {
    const auto values =
        cuda_double::offered<std::array<u16, 8>>(offers, i / 2 * 8 + LANE % 4 * 2 + i % 2);
    words.at[i / 2] |= u32{values[LANE / 4]} << i % 2 * 16;
  }
  return words;
}

void copy_or_clear_later(u8* to, const u8* from, bool is_present) {
  static const uint4 zeros{};
  copy_later(to, is_present ? from : reinterpret_cast<const u8*>(&zeros));
}

template <int kNewest>
void await_batches_but() {
  cuda_double::await_batches(kNewest);
}
// NOLINTEND
