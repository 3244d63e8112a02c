#include "kernels/gemm.h"

#include <climits>

#include "engine/lifecycle.h"
#include "kernels/launch.h"
#include "kernels/library.h"

namespace keel::detail {
namespace {

template <class T>
using BlasGemm = void(int order, int transpose_a, int transpose_b, int rows, int columns, int inner, T alpha,
                      const T* a, int a_leading, const T* b, int b_leading, T beta, T* result, int result_leading);

struct OpenBlas {
  BlasGemm<float>* narrow = nullptr;
  BlasGemm<double>* wide = nullptr;
  bool has_own_threads = true;
};

OpenBlas load_openblas() {
  if (portable_kernels_only()) return {};
  // PyPI's build prefixes its symbols.
  for (const auto& [file, prefix] : {std::pair{"libscipy_openblas.so", "scipy_"}, {"libopenblas.so.0", ""}}) {
    Library library(file);
    const auto named = [start = prefix](const char* name) { return start + std::string(name); };
    OpenBlas blas{library.find<BlasGemm<float>>(named("cblas_sgemm")),
                  library.find<BlasGemm<double>>(named("cblas_dgemm"))};
    auto* set_threads = library.find<void(int)>(named("openblas_set_num_threads"));
    if (!library.problem().empty()) continue;
    // Its idle threads spin, and so slow Keel's own. The system's copy is others' too, and keeps its setting.
    blas.has_own_threads = *prefix == '\0';
    if (!blas.has_own_threads) set_threads(1);
    finish_work_before_newer_fork_handlers();  // OpenBLAS's would stop its threads under a running product.
    return blas;
  }
  say_portable("OpenBLAS", "it is not installed");
  return {};
}

const OpenBlas& openblas() {
  static const OpenBlas blas = load_openblas();
  return blas;
}

template <class T>
bool gemm_with_blas(BlasGemm<T>* multiply, const Gemm& gemm) {
  constexpr int kRowMajor = 101;
  constexpr int kPlain = 111;
  constexpr int kTransposed = 112;
  const BlasLayout a(gemm.a, gemm.rows, gemm.inner);
  const BlasLayout b(gemm.b, gemm.inner, gemm.columns);
  if (multiply == nullptr || std::max({gemm.rows, gemm.columns, gemm.inner, a.leading, b.leading}) > INT_MAX)
    return false;
  const auto multiply_part = [&](Index batch, Index row, Index column, Index rows, Index columns) {
    const auto narrow = [](Index value) { return static_cast<int>(value); };
    multiply(kRowMajor, a.transposed ? kTransposed : kPlain, b.transposed ? kTransposed : kPlain, narrow(rows),
             narrow(columns), narrow(gemm.inner), 1,
             static_cast<const T*>(gemm.a.data) + batch * gemm.a.batch_stride + row * gemm.a.row_stride,
             narrow(a.leading),
             static_cast<const T*>(gemm.b.data) + batch * gemm.b.batch_stride + column * gemm.b.column_stride,
             narrow(b.leading), gemm.adds ? 1 : 0,
             static_cast<T*>(gemm.result) + (batch * gemm.rows + row) * gemm.columns + column, narrow(gemm.columns));
  };

  // Each product is cut into as many parts as keep the threads busy. A part packs its own rows and columns, so the
  // squarer it is, the less is packed twice.
  constexpr Index kStepsPerElement = 32;  // What costs as much as one element of a map.
  constexpr Index kLeastSide = 16;
  const Index cost = openblas().has_own_threads ? 0 : gemm.rows * gemm.columns * gemm.inner / kStepsPerElement;
  const Index wanted = std::clamp<Index>(cost / (2 * kGrain), 1, ceil_div(host_threads(), gemm.batch));
  const auto edges = [&](Index bands) { return gemm.rows / bands + gemm.columns * bands / wanted; };
  Index bands = wanted;
  for (Index other = 1; other < wanted; ++other) {
    if (wanted % other == 0 && edges(other) < edges(bands)) bands = other;
  }
  const Index height = ceil_div(gemm.rows, bands * kLeastSide) * kLeastSide;
  const Index width = ceil_div(gemm.columns, wanted / bands * kLeastSide) * kLeastSide;
  const Index across = ceil_div(gemm.columns, width);
  const Index parts = ceil_div(gemm.rows, height) * across;
  const auto multiply_parts = [&](Index begin, Index end) {
    for (Index part = begin; part < end; ++part) {
      const Index row = part % parts / across * height;
      const Index column = part % across * width;
      multiply_part(part / parts, row, column, std::min(height, gemm.rows - row),
                    std::min(width, gemm.columns - column));
    }
  };
  openblas().has_own_threads ? multiply_parts(0, gemm.batch)
                             : parallel_for(gemm.batch * parts, cost / parts, multiply_parts);
  return true;
}

bool gemm_with_library(Context where, const Gemm& gemm) {
  if (where.is_gpu()) return is_floating(gemm.dtype) && gemm_with_cublas(where.device, gemm);
  if (gemm.dtype == DType::float32) return gemm_with_blas(openblas().narrow, gemm);
  return gemm.dtype == DType::float64 && gemm_with_blas(openblas().wide, gemm);
}

}  // namespace

void prepare_libraries(Context where) {
  finish_work_before_libraries_die();
  if (!where.is_gpu()) openblas();
}

void gemm(Context where, const Gemm& gemm) {
  if (gemm_with_library(where, gemm)) return;
  with_storage(gemm.dtype, [&]<class T>(T*) {
    if constexpr (std::is_same_v<T, BFloat16> || std::is_same_v<T, Wide<T>>) {
      each(where, gemm.batch * gemm.rows * gemm.columns, PortableGemm<T>{gemm}, gemm.inner);
    }
  });
}

}  // namespace keel::detail
