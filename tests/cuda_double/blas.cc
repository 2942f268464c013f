// Column-major products, as cuBLAS documents them.

#include <cublasLt.h>
#include <cublas_v2.h>

#include <cstring>

#include "base/half.h"
#include "cuda_double/card.h"

using namespace cuda_double;

namespace {

struct Matrix {
  cudaDataType type;
  std::int64_t rows, cols, stride;
  std::byte* data = nullptr;

  int element_bytes() const {
    if (type == CUDA_R_8I || type == CUDA_R_8F_E4M3) return 1;
    if (type == CUDA_R_64F) return 8;
    return type == CUDA_R_16F || type == CUDA_R_16BF ? 2 : 4;
  }
  Matrix at(const void* address) const {
    require(stride >= rows, "a leading dimension covers a column");
    return {type, rows, cols, stride,
            reach(address, ((cols - 1) * stride + rows) * element_bytes())};
  }
  std::byte* place(std::int64_t row, std::int64_t col) const {
    return data + (col * stride + row) * element_bytes();
  }
  float get(std::int64_t row, std::int64_t col) const {
    if (type == CUDA_R_32F) return rooftree::load_bytes<float>(place(row, col));
    const auto bits = rooftree::load_bytes<std::uint16_t>(place(row, col));
    return type == CUDA_R_16F ? rooftree::f16_to_float(bits) : rooftree::bf16_to_float(bits);
  }
  void set(std::int64_t row, std::int64_t col, float value) const {
    if (type == CUDA_R_32F) return rooftree::store_bytes(place(row, col), value);
    rooftree::store_bytes(place(row, col), type == CUDA_R_16F ? rooftree::float_to_f16(value)
                                                              : rooftree::float_to_bf16(value));
  }
};

// c = alpha * a^T * b + beta * c.
void multiply(const Matrix& a, const Matrix& b, const Matrix& c, float alpha, float kept) {
  require(a.type == b.type && a.rows == b.rows && a.cols == c.rows && b.cols == c.cols,
          "the matrices fit");
  log_line("multiply " + std::to_string(c.rows) + " " + std::to_string(c.cols) + " " +
           std::to_string(a.rows));
  if (!begin_work()) return;
  require(a.element_bytes() > 1 && (c.type == a.type || c.type == CUDA_R_32F),
          "the types are cuBLAS's");
  for (std::int64_t col = 0; col < c.cols; ++col) {
    for (std::int64_t row = 0; row < c.rows; ++row) {
      float total = 0;
      for (std::int64_t i = 0; i < a.rows; ++i) total += a.get(i, row) * b.get(i, col);
      c.set(row, col, alpha * total + (kept != 0 ? kept * c.get(row, col) : 0));
    }
  }
}

// Only a dry run has scalars of another type than f32.
void enqueue_product(cudaStream_t stream, const Matrix& a, const Matrix& b, const Matrix& c,
                     const void* alpha, const void* beta) {
  const auto read = [](const void* scalar) {
    return setting("CUDA_DOUBLE_DRY", 0) != 0 ? 0 : *static_cast<const float*>(scalar);
  };
  enqueue(stream,
          [a, b, c, factor = read(alpha), kept = read(beta)] { multiply(a, b, c, factor, kept); });
}

cudaStream_t& stream_of(cublasHandle_t handle) { return *reinterpret_cast<cudaStream_t*>(handle); }

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#define ENTER() \
  if (is_told_to_fail(__func__)) return CUBLAS_STATUS_NOT_SUPPORTED

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  ENTER();
  require(!is_capturing(), "cuBLAS starts up outside a capture");
  *handle = reinterpret_cast<cublasHandle_t>(new cudaStream_t{});
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  delete &stream_of(handle);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t /*handle*/, cublasMath_t /*mode*/) {
  ENTER();
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  ENTER();
  stream_of(handle) = stream;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t /*handle*/, void* workspace, std::size_t bytes) {
  ENTER();
  require(reinterpret_cast<std::size_t>(reach(workspace, bytes)) % 256 == 0,
          "the workspace is aligned");
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t of_a, cublasOperation_t of_b,
                            int m, int n, int k, const void* alpha, const void* a,
                            cudaDataType a_type, int lda, const void* b, cudaDataType b_type,
                            int ldb, const void* beta, void* c, cudaDataType c_type, int ldc,
                            cublasComputeType_t /*compute*/, cublasGemmAlgo_t /*algorithm*/) {
  ENTER();
  require(of_a == CUBLAS_OP_T && of_b == CUBLAS_OP_N, "both operands run along k");
  enqueue_product(stream_of(handle), Matrix{a_type, k, m, lda}.at(a),
                  Matrix{b_type, k, n, ldb}.at(b), Matrix{c_type, m, n, ldc}.at(c), alpha, beta);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* made, cublasComputeType_t /*compute*/,
                                        cudaDataType_t /*scale*/) {
  ENTER();
  *made = new cublasLtMatmulDescOpaque_t{};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) {
  delete operation;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation,
                                              cublasLtMatmulDescAttributes_t which,
                                              const void* value, std::size_t bytes) {
  ENTER();
  require(bytes == (which == CUBLASLT_MATMUL_DESC_FAST_ACCUM ? 1 : 4), "an attribute has its size");
  if (which == CUBLASLT_MATMUL_DESC_TRANSA) std::memcpy(operation->data, value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* made, cudaDataType type,
                                          std::uint64_t rows, std::uint64_t cols,
                                          std::int64_t stride) {
  ENTER();
  *made = reinterpret_cast<cublasLtMatrixLayout_t>(
      new Matrix{type, static_cast<std::int64_t>(rows), static_cast<std::int64_t>(cols), stride});
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  delete reinterpret_cast<Matrix*>(layout);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t operation,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t of_a,
                              const void* b, cublasLtMatrixLayout_t of_b, const void* beta,
                              const void* /*c*/, cublasLtMatrixLayout_t /*of_c*/, void* d,
                              cublasLtMatrixLayout_t of_d,
                              const cublasLtMatmulAlgo_t* /*algorithm*/, void* /*workspace*/,
                              std::size_t /*bytes*/, cudaStream_t stream) {
  ENTER();
  require(operation->data[0] == CUBLAS_OP_T, "fp8's first operand is transposed");
  const auto matrix = [](cublasLtMatrixLayout_t layout, const void* address) {
    return reinterpret_cast<const Matrix*>(layout)->at(address);
  };
  enqueue_product(stream, matrix(of_a, a), matrix(of_b, b), matrix(of_d, d), alpha, beta);
  return CUBLAS_STATUS_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
