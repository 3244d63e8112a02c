#include "kernels/batch_norm.h"

#include <bit>

#include "kernels/launch.h"

namespace keel::detail {
namespace {

constexpr Index kRowsPerHostBand = 64;

template <class Pass>
ColumnKernel<Pass> plan_pass(Context where, const NormPlan& plan) {
  ColumnKernel<Pass> kernel{{{plan}}, plan.rows, plan.channels, ceil_div(plan.rows, kRowsPerHostBand), 1, nullptr};
  if (!where.is_gpu()) return kernel;
  // Enough blocks to fill a large GPU, with few enough bands that their sums are quick to add up.
  constexpr Index kBlocks = Pass::kSums ? 264 : 1056;
  constexpr Index kLeastRows = 4;
  const Index packs = plan.channels / Pass::kWidth;
  kernel.packs_per_block = static_cast<int>(std::bit_ceil<std::uint64_t>(std::min<Index>(packs, 16)));
  kernel.bands = std::min(ceil_div(plan.rows, kLeastRows * kThreads / kernel.packs_per_block),
                          std::max<Index>(kBlocks / ceil_div(packs, kernel.packs_per_block), 1));
  return kernel;
}

template <class Pass>
void run_pass(Context where, const ColumnKernel<Pass>& kernel) {
  constexpr int kWidth = Pass::kWidth;
  if (where.is_gpu()) {
    return launch(where.device, kernel.bands * ceil_div(kernel.columns / kWidth, kernel.packs_per_block), kernel);
  }
  const Index columns = kernel.columns;
  std::vector<decltype(kernel.pass.constants(0))> constants;
  for (Index column = 0; column < columns; column += kWidth) constants.push_back(kernel.pass.constants(column));
  parallel_for(kernel.bands, kRowsPerHostBand * columns, [&](Index begin, Index end) {
    constexpr Index kPacks = 128;  // A strip of columns whose sums stay in cache.
    const Pass pass = kernel.pass;
    for (Index band = begin; band < end; ++band) {
      for (Index first = 0; first < std::ssize(constants); first += kPacks) {
        const Index packs = std::min(kPacks, std::ssize(constants) - first);
        typename Pass::Sums sums[kPacks] = {};
        for (Index row = band * kRowsPerHostBand; row < std::min(kernel.rows, (band + 1) * kRowsPerHostBand); ++row) {
          for (Index pack = 0, offset = row * columns + first * kWidth; pack < packs; ++pack, offset += kWidth) {
            pass.use(constants[first + pack], pass.fetch(offset), offset, sums[pack]);
          }
        }
        for (Index pack = 0; Pass::kSums && pack < packs; ++pack) {
          write_pack(kernel.partials + 2 * band * columns + (first + pack) * kWidth, sums[pack].first);
          write_pack(kernel.partials + (2 * band + 1) * columns + (first + pack) * kWidth, sums[pack].second);
        }
      }
    }
  });
}

template <class Finish>
void add_up(Context where, const ColumnTotals<Finish>& totals) {
  if (where.is_gpu()) return launch(where.device, ceil_div(totals.columns, totals.kColumnsPerBlock), totals);
  for (Index column = 0; column < totals.columns; ++column) {
    double sums[2] = {};
    for (Index row = 0; row < 2 * totals.bands; ++row) sums[row % 2] += totals.partials[row * totals.columns + column];
    totals.finish(column, sums[0], sums[1]);
  }
}

template <class Pass, class Finish>
void sum_columns(Context where, const NormPlan& plan) {
  using A = typename Pass::A;
  ColumnKernel<Pass> kernel = plan_pass<Pass>(where, plan);
  const Scratch partials(where, 2 * kernel.bands * plan.channels * sizeof(A));
  kernel.partials = partials.data<A>();
  run_pass(where, kernel);
  add_up(where, ColumnTotals<Finish>{{plan}, plan.channels, kernel.bands, kernel.partials});
}

}  // namespace

Index mask_bytes(const NormPlan& plan) {
  Index packs = 0;
  with_packing(plan.dtype, plan.channels, [&](auto*, auto width) { packs = plan.rows * plan.channels / width.value; });
  return packs;
}

void batch_norm_forward(Context where, const NormPlan& plan) {
  with_packing(plan.dtype, plan.channels, [&]<class T>(T*, auto width) {
    if (plan.training) {
      sum_columns<SumMoments<T, width.value>, FinishMoments<T>>(where, plan);
    } else {
      add_up(where, ColumnTotals<FinishMoments<T>>{{plan}, plan.channels, 0, nullptr});
    }
    run_pass(where, plan_pass<Normalise<T, width.value>>(where, plan));
  });
}

void batch_norm_backward(Context where, const NormPlan& plan) {
  with_packing(plan.dtype, plan.channels, [&]<class T>(T*, auto width) {
    sum_columns<SumGradients<T, width.value>, FinishGradients<T>>(where, plan);
    if (plan.input_gradient != nullptr) run_pass(where, plan_pass<InputGradient<T, width.value>>(where, plan));
  });
}

}  // namespace keel::detail
