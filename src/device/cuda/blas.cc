#include "device/cuda/blas.h"

#include <cublasLt.h>
#include <cublas_v2.h>

#include <optional>

#include "base/half.h"
#include "io/shared_library.h"

namespace rooftree::cuda {
namespace {

void check_blas(cublasStatus_t status, std::string_view call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw UnavailableError(
      fmt::format("{} failed with status {}{}", call, static_cast<int>(status),
                  status == CUBLAS_STATUS_NOT_SUPPORTED ? ": not supported" : ""));
}

struct BlasTypes {
  cudaDataType operands;
  cudaDataType result;
  cublasComputeType_t compute = CUBLAS_COMPUTE_32F;
};

BlasTypes types_of(const BlasMatmul& product) {
  switch (product.type) {
    case BlasType::kF64:
      return {CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F};
    case BlasType::kF32:
      return {CUDA_R_32F, CUDA_R_32F};
    case BlasType::kTf32:
      return {CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32};
    case BlasType::kF16:
      return {CUDA_R_16F, product.f32_result ? CUDA_R_32F : CUDA_R_16F};
    case BlasType::kF16Sums:
      return {CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_16F};
    case BlasType::kBf16:
      return {CUDA_R_16BF, product.f32_result ? CUDA_R_32F : CUDA_R_16BF};
    case BlasType::kInt8:
      return {CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I};
    default:
      return {CUDA_R_8F_E4M3, CUDA_R_16BF};
  }
}

// alpha or beta, in the type that the sums have.
class Scalar {
 public:
  explicit Scalar(float value)
      : f64_(value), f32_(value), i32_(static_cast<int>(value)), f16_(float_to_f16(value)) {}
  const void* as(cublasComputeType_t compute) const {
    if (compute == CUBLAS_COMPUTE_64F) return &f64_;
    if (compute == CUBLAS_COMPUTE_16F) return &f16_;
    return compute == CUBLAS_COMPUTE_32I ? static_cast<const void*>(&i32_) : &f32_;
  }

 private:
  double f64_;
  float f32_;
  int i32_;
  std::uint16_t f16_;
};

}  // namespace

// Only cuBLASLt multiplies fp8. It comes with cuBLAS, whose handle it takes.
struct LightApi {
  SharedLibrary library;
  ROOFTREE_IMPORT(cublasLtMatmulDescCreate);
  ROOFTREE_IMPORT(cublasLtMatmulDescDestroy);
  ROOFTREE_IMPORT(cublasLtMatmulDescSetAttribute);
  ROOFTREE_IMPORT(cublasLtMatrixLayoutCreate);
  ROOFTREE_IMPORT(cublasLtMatrixLayoutDestroy);
  ROOFTREE_IMPORT(cublasLtMatmul);

  void multiply(cublasHandle_t handle, CUstream stream, const BlasMatmul& product) const {
    const BlasTypes types = types_of(product);
    cublasLtMatmulDesc_t operation = nullptr;
    check_blas(cublasLtMatmulDescCreate(&operation, types.compute, CUDA_R_32F),
               "cublasLtMatmulDescCreate");
    const std::shared_ptr<cublasLtMatmulDescOpaque_t> owner(operation, cublasLtMatmulDescDestroy);
    const auto set = [&](cublasLtMatmulDescAttributes_t attribute, auto value) {
      check_blas(cublasLtMatmulDescSetAttribute(operation, attribute, &value, sizeof value),
                 "cublasLtMatmulDescSetAttribute");
    };
    set(CUBLASLT_MATMUL_DESC_TRANSA, std::int32_t{CUBLAS_OP_T});
    set(CUBLASLT_MATMUL_DESC_FAST_ACCUM, std::int8_t{1});
    const auto layout = [&](cudaDataType type, Count rows, Count cols, Count stride) {
      cublasLtMatrixLayout_t made = nullptr;
      check_blas(cublasLtMatrixLayoutCreate(&made, type, rows, cols, stride),
                 "cublasLtMatrixLayoutCreate");
      return std::shared_ptr<cublasLtMatrixLayoutOpaque_t>(made, cublasLtMatrixLayoutDestroy);
    };
    const auto w = layout(types.operands, product.k, product.n, product.w_stride);
    const auto x = layout(types.operands, product.k, product.m, product.x_stride);
    const auto y = layout(types.result, product.n, product.m, product.y_stride);
    const float beta = product.adds ? 1 : 0;
    check_blas(cublasLtMatmul(reinterpret_cast<cublasLtHandle_t>(handle), operation, &product.alpha,
                              product.w, w.get(), product.x, x.get(), &beta, product.y, y.get(),
                              product.y, y.get(), nullptr, product.workspace.data(),
                              product.workspace.size(), stream),
               "cublasLtMatmul");
  }
};

// The header overloads this name for C++.
using GemmEx = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                              const void*, const void*, cudaDataType, int, const void*,
                              cudaDataType, int, const void*, void*, cudaDataType, int,
                              cublasComputeType_t, cublasGemmAlgo_t);
static_assert(requires { static_cast<GemmEx*>(&cublasGemmEx); });

struct Blas::Loaded {
  explicit Loaded(const std::vector<std::string>& names) : library(names) {}

  SharedLibrary library;
  ROOFTREE_IMPORT(cublasCreate);
  ROOFTREE_IMPORT(cublasDestroy);
  ROOFTREE_IMPORT(cublasSetMathMode);
  ROOFTREE_IMPORT(cublasSetStream);
  ROOFTREE_IMPORT(cublasSetWorkspace);
  GemmEx* gemm = library.function<GemmEx>("cublasGemmEx");
  std::optional<LightApi> light;
  cublasHandle_t handle = nullptr;
  CUstream stream = nullptr;
};

Blas::Blas(bool allows_13, CUstream stream) {
  std::vector<std::string> names{"libcublas.so.12"};
  if (allows_13) names.insert(names.begin(), "libcublas.so.13");
  loaded_ = std::make_unique<Loaded>(names);
  loaded_->stream = stream;
}

Blas::~Blas() {
  if (loaded_->handle != nullptr) loaded_->cublasDestroy(loaded_->handle);
}

// cuBLAS is column-major, so it is asked for y^T = w * x^T.
void Blas::multiply(const BlasMatmul& product) {
  Loaded& blas = *loaded_;
  if (blas.handle == nullptr) {
    check_blas(blas.cublasCreate(&blas.handle), "cublasCreate");
    check_blas(
        blas.cublasSetMathMode(blas.handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION),
        "cublasSetMathMode");
    check_blas(blas.cublasSetStream(blas.handle, blas.stream), "cublasSetStream");
  }
  if (product.type == BlasType::kFp8) {
    // A look-up in a library also finds the functions of those that it needs.
    if (!blas.light) blas.light.emplace(LightApi{blas.library});
    return blas.light->multiply(blas.handle, blas.stream, product);
  }
  check_blas(
      blas.cublasSetWorkspace(blas.handle, product.workspace.data(), product.workspace.size()),
      "cublasSetWorkspace");
  const BlasTypes types = types_of(product);
  const Scalar alpha(product.alpha);
  const Scalar beta(product.adds ? 1 : 0);
  const auto narrow = [](Count count) { return static_cast<int>(count); };
  check_blas(blas.gemm(blas.handle, CUBLAS_OP_T, CUBLAS_OP_N, narrow(product.n), narrow(product.m),
                       narrow(product.k), alpha.as(types.compute), product.w, types.operands,
                       narrow(product.w_stride), product.x, types.operands,
                       narrow(product.x_stride), beta.as(types.compute), product.y, types.result,
                       narrow(product.y_stride), types.compute, CUBLAS_GEMM_DEFAULT),
             "cublasGemmEx");
}

}  // namespace rooftree::cuda
