#include "kernels/cpu/simd/vectors.h"

namespace rooftree::ROOFTREE_ISA {
namespace {

void multiply_rows(const ProductArgs& args) {
  (is_float(args.type) ? multiply_float_rows : multiply_quantized_rows)(args);
}

void multiply_groups(const ProductArgs& args) {
  (is_float(args.type) ? multiply_float_groups : multiply_quantized_groups)(args);
}

}  // namespace

extern const SimdKernels kKernels{.quantize_row = quantize_row,
                                  .multiply_rows = multiply_rows,
                                  .multiply_groups = multiply_groups,
                                  .attend = attend,
                                  .rms_norm = rms_norm,
                                  .layer_norm = layer_norm,
                                  .softmax = softmax,
                                  .swiglu = swiglu,
                                  .geglu = geglu,
                                  .add = add,
                                  .softcap = softcap,
                                  .logsumexp = logsumexp,
                                  .rope = rope,
                                  .quantize_affine = quantize_affine,
                                  .dequantize_affine = dequantize_affine,
                                  .finish_writes = finish_writes,
                                  .scale = scale,
                                  .add_scaled = add_scaled,
                                  .widen = widen,
                                  .store_as = store_as};

}  // namespace rooftree::ROOFTREE_ISA
