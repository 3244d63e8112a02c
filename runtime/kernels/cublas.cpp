// Matrix products by cuBLASLt.
#include <cublasLt.h>

#include <bit>
#include <climits>

#include "device/failure.h"
#include "kernels/gemm.h"
#include "kernels/launch.h"
#include "kernels/library.h"

namespace keel::detail {
namespace {

struct CublasApi {
  Library library{"libcublasLt.so.13"};
  KEEL_IMPORT(cublasLtCreate);
  KEEL_IMPORT(cublasLtMatmul);
  KEEL_IMPORT(cublasLtMatmulAlgoGetHeuristic);
  KEEL_IMPORT(cublasLtMatmulDescInit_internal);
  KEEL_IMPORT(cublasLtMatmulDescSetAttribute);
  KEEL_IMPORT(cublasLtMatmulPreferenceInit_internal);
  KEEL_IMPORT(cublasLtMatmulPreferenceSetAttribute);
  KEEL_IMPORT(cublasLtMatrixLayoutInit_internal);
  KEEL_IMPORT(cublasLtMatrixLayoutSetAttribute);
};

// One for each GPU's worker. The handle is never destroyed: after a fault or a fork that would fail or crash.
class Cublas {
 public:
  explicit Cublas(const Gpu& gpu) : gpu_(gpu) {
    if (portable_kernels_only()) return;
    api_ = new CublasApi;
    if (!api_->library.problem().empty()) {
      say_portable(kNames, api_->library.problem());
    } else {
      started_ = start_library(gpu, kNames, "cublasLtCreate", [&] { return api_->cublasLtCreate(&handle_); });
    }
  }

  [[nodiscard]] bool started() const { return started_; }

  [[nodiscard]] bool multiply(const Gemm& gemm) const {
    if (!started_ || std::max({gemm.batch, gemm.rows, gemm.columns, gemm.inner}) > INT_MAX) return false;
    try {
      return multiply(gemm, kWorkspaceBytes);
    } catch (const OutOfMemory&) {
      return multiply(gemm, 0);
    }
  }

 private:
  static constexpr const char* kNames = "cuBLASLt and cuDNN";
  static constexpr std::uint64_t kWorkspaceBytes = 32 << 20;

  // cuBLAS is column-major, so it computes the transposed product, with b first.
  [[nodiscard]] bool multiply(const Gemm& gemm, std::uint64_t workspace_bytes) const {
    const Scratch workspace(gpu(gpu_.index()), workspace_bytes);
    const bool wide = gemm.dtype == DType::float64;
    const cublasComputeType_t narrow_mode =
        gemm.tf32 && gemm.dtype == DType::float32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
    cublasLtMatmulDescOpaque_t product;
    api_->cublasLtMatmulDescInit_internal(&product, sizeof product, wide ? CUBLAS_COMPUTE_64F : narrow_mode,
                                          wide ? CUDA_R_64F : CUDA_R_32F);
    cublasLtMatmulPreferenceOpaque_t wishes;
    api_->cublasLtMatmulPreferenceInit_internal(&wishes, sizeof wishes);
    const auto wish = [&](cublasLtMatmulPreferenceAttributes_t name, auto value) {
      api_->cublasLtMatmulPreferenceSetAttribute(&wishes, name, &value, sizeof value);
    };
    wish(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace_bytes);
    wish(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});

    const auto describe = [&](const Matrix& matrix, Index rows, Index columns, auto alignment) {
      const BlasLayout blas(matrix, rows, columns);
      const cudaDataType type = wide ? CUDA_R_64F : gemm.dtype == DType::float32 ? CUDA_R_32F : CUDA_R_16BF;
      cublasLtMatrixLayoutOpaque_t layout;
      api_->cublasLtMatrixLayoutInit_internal(&layout, sizeof layout, type, blas.transposed ? rows : columns,
                                              blas.transposed ? columns : rows, blas.leading);
      const auto batch = static_cast<std::int32_t>(gemm.batch);
      api_->cublasLtMatrixLayoutSetAttribute(&layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch, sizeof batch);
      api_->cublasLtMatrixLayoutSetAttribute(&layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &matrix.batch_stride,
                                             sizeof matrix.batch_stride);
      const std::uintptr_t steps = batch > 1 ? matrix.batch_stride * size_of(gemm.dtype) : 0;
      wish(alignment, 1U << std::countr_zero(reinterpret_cast<std::uintptr_t>(matrix.data) | steps | 256));
      return std::pair(layout, blas.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    };
    const Matrix result{gemm.result, gemm.columns, 1, gemm.rows * gemm.columns};
    auto first = describe(gemm.b, gemm.inner, gemm.columns, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES);
    auto second = describe(gemm.a, gemm.rows, gemm.inner, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES);
    auto before = describe(result, gemm.rows, gemm.columns, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES).first;
    auto after = describe(result, gemm.rows, gemm.columns, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES).first;
    api_->cublasLtMatmulDescSetAttribute(&product, CUBLASLT_MATMUL_DESC_TRANSA, &first.second, sizeof first.second);
    api_->cublasLtMatmulDescSetAttribute(&product, CUBLASLT_MATMUL_DESC_TRANSB, &second.second, sizeof second.second);

    cublasLtMatmulHeuristicResult_t choice{};
    int found = 0;
    call_library(gpu_, "cublasLtMatmulAlgoGetHeuristic", [&] {
      return api_->cublasLtMatmulAlgoGetHeuristic(handle_, &product, &first.first, &second.first, &before, &after,
                                                  &wishes, 1, &choice, &found);
    });
    if (found == 0) {
      say_portable("cuBLASLt for some shapes",
                   cat("it has no kernel for ", gemm.rows, " x ", gemm.inner, " x ", gemm.columns));
      return false;
    }
    const double wide_factors[] = {0, 1};
    const float narrow_factors[] = {0, 1};
    const auto factor = [&](int value) {
      return wide ? static_cast<const void*>(wide_factors + value) : narrow_factors + value;
    };
    const auto run = [&] {
      return api_->cublasLtMatmul(handle_, &product, factor(1), gemm.b.data, &first.first, gemm.a.data, &second.first,
                                  factor(gemm.adds ? 1 : 0), gemm.result, &before, gemm.result, &after, &choice.algo,
                                  workspace.data(), workspace_bytes, gpu_.stream());
    };
    // A product that adds to its result cannot be repeated.
    const int status =
        gemm.adds ? call_library(gpu_, "cublasLtMatmul", run) : call_library_with_room(gpu_, "cublasLtMatmul", run);
    if (status != 0) throw_library_failure(gpu_, "cublasLtMatmul", status, status == CUBLAS_STATUS_ALLOC_FAILED);
    return true;
  }

  const Gpu& gpu_;
  const CublasApi* api_ = nullptr;
  cublasLtHandle_t handle_ = nullptr;
  bool started_ = false;
};

const Cublas& cublas_of(int device) {
  thread_local const Cublas& cublas = *new Cublas(Gpu::at(device));
  return cublas;
}

}  // namespace

bool cublas_starts(int device) { return cublas_of(device).started(); }

bool gemm_with_cublas(int device, const Gemm& gemm) { return cublas_of(device).multiply(gemm); }

}  // namespace keel::detail
