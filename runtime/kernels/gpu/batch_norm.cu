#include "kernels/batch_norm.h"
#include "kernels/gpu/entry.cuh"

namespace keel::detail {

template <>
inline constexpr int kLeastBlocks<ColumnKernel<SumGradients<BFloat16, 8>>> = 2;

template <class Pass>
__device__ void run(const ColumnKernel<Pass>& kernel) {
  constexpr int kWidth = Pass::kWidth;
  constexpr int kInFlight = kWidth == 1 ? 1 : sizeof(kernel.pass.fetch(0)) > 32 ? 3 : 4;
  const Pass& pass = kernel.pass;
  const unsigned packs = kernel.packs_per_block;
  const unsigned lanes = kThreads / packs;
  const unsigned blocks_across = gridDim.x / static_cast<unsigned>(kernel.bands);
  const Index band = blockIdx.x / blocks_across;
  const Index first_column = Index{blockIdx.x % blocks_across} * packs * kWidth;
  const Index column = first_column + threadIdx.x % packs * kWidth;

  typename Pass::Sums sums{};
  if (column < kernel.columns) {
    const auto constants = pass.constants(column);
    const Index step = kernel.bands * lanes;
    // Summing runs backwards and writing forwards, so each starts on the rows that the kernel before left in cache.
    const auto offset_of = [&](Index row) {
      return (Pass::kSums ? kernel.rows - 1 - row : row) * kernel.columns + column;
    };
#pragma unroll 1
    for (Index row = band * lanes + threadIdx.x / packs; row < kernel.rows; row += kInFlight * step) {
      decltype(pass.fetch(0)) fetched[kInFlight];
      KEEL_UNROLL
      for (int turn = 0; turn < kInFlight; ++turn) {
        fetched[turn] = pass.fetch(offset_of(row + turn * step < kernel.rows ? row + turn * step : row));
      }
      KEEL_UNROLL
      for (int turn = 0; turn < kInFlight; ++turn) {
        if (row + turn * step < kernel.rows) pass.use(constants, fetched[turn], offset_of(row + turn * step), sums);
      }
    }
  }

  if constexpr (Pass::kSums) {
    __shared__ Pack<typename Pass::A, kWidth> shared[2][kThreads];
    shared[0][threadIdx.x] = sums.first;
    shared[1][threadIdx.x] = sums.second;
    __syncthreads();
    const unsigned which = threadIdx.x / (packs * kWidth);
    const unsigned place = threadIdx.x % (packs * kWidth);
    if (which >= 2 || first_column + place >= kernel.columns) return;
    typename Pass::A total = 0;
    for (unsigned lane = 0; lane < lanes; ++lane)
      total += shared[which][lane * packs + place / kWidth].at[place % kWidth];
    kernel.partials[(2 * band + which) * kernel.columns + first_column + place] = total;
  }
}

template <class Finish>
__device__ void run(const ColumnTotals<Finish>& kernel) {
  constexpr int kColumns = ColumnTotals<Finish>::kColumnsPerBlock;
  constexpr int kLanes = kThreads / kColumns;
  const Index column = Index{blockIdx.x} * kColumns + threadIdx.x % kColumns;
  double first = 0;
  double second = 0;
  if (column < kernel.columns) {
#pragma unroll 4
    for (Index band = threadIdx.x / kColumns; band < kernel.bands; band += kLanes) {
      first += kernel.partials[2 * band * kernel.columns + column];
      second += kernel.partials[(2 * band + 1) * kernel.columns + column];
    }
  }
  __shared__ double shared[2][kThreads];
  shared[0][threadIdx.x] = first;
  shared[1][threadIdx.x] = second;
  __syncthreads();
  if (threadIdx.x >= kColumns || column >= kernel.columns) return;
  for (int lane = 1; lane < kLanes; ++lane) {
    first += shared[0][lane * kColumns + threadIdx.x];
    second += shared[1][lane * kColumns + threadIdx.x];
  }
  kernel.finish(column, first, second);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types.
#define KEEL_PASSES(T, V)                       \
  KEEL_KERNEL(ColumnKernel<SumMoments<T, V>>)   \
  KEEL_KERNEL(ColumnKernel<Normalise<T, V>>)    \
  KEEL_KERNEL(ColumnKernel<SumGradients<T, V>>) \
  KEEL_KERNEL(ColumnKernel<InputGradient<T, V>>)
KEEL_FOR_EACH_PACKING(KEEL_PASSES)

#define KEEL_TOTALS(T) KEEL_KERNEL(ColumnTotals<FinishMoments<T>>) KEEL_KERNEL(ColumnTotals<FinishGradients<T>>)
// NOLINTEND(bugprone-macro-parentheses)
KEEL_TOTALS(float)
KEEL_TOTALS(BFloat16)
KEEL_TOTALS(double)

}  // namespace keel::detail
