// Splits a reduction into passes, and shapes the GPU's blocks.
#include "kernels/reduce.h"

#include <bit>

#include "kernels/launch.h"

namespace keel::detail {
namespace {

struct Blocks {
  Index result_runs;
  Index input_runs;
  int lanes;
  Index per_split;
};

Blocks blocks_for(const ReducePlan& plan) {
  const auto threads_for = [](Index work, Index most) {
    return static_cast<int>(std::bit_ceil<std::uint64_t>(std::clamp<Index>(work, 1, most)));
  };
  const bool across = plan.across();
  Blocks blocks{plan.kept.runs(across ? 4 : 1), plan.folded.runs(across ? 1 : 4)};
  // Each thread gets several loads where there are enough results to keep the device busy that way.
  const Index loads = blocks.result_runs >= 4096 ? 8 : 1;
  // Fewer than 8 lanes along a row would waste most of each cache line that a warp touches.
  const Index least = across ? 1 : std::min<Index>(blocks.input_runs, 8);
  blocks.lanes = threads_for(std::max(blocks.input_runs / loads, least),
                             across ? kThreads / threads_for(blocks.result_runs, 32) : kThreads);
  blocks.per_split = ceil_div(blocks.result_runs, kThreads / blocks.lanes);
  return blocks;
}

Index splits_on_gpu(const ReducePlan& plan) {
  constexpr Index kBusyBlocks = 8192;
  constexpr Index kLeastLoads = 16;
  constexpr Index kMostLoads = 4096;  // A longer chain of additions would lose accuracy.
  const Blocks blocks = blocks_for(plan);
  const Index loads = blocks.input_runs / blocks.lanes;
  if (loads <= 2 * kLeastLoads) return 1;
  return std::max(std::min(kBusyBlocks / blocks.per_split, loads / kLeastLoads), ceil_div(loads, kMostLoads));
}

void reduce_once(Context where, const ReducePlan& plan) {
  if (!where.is_gpu()) return reduce_on_host(plan);
  const Blocks blocks = blocks_for(plan);
  const Index share = ceil_div(ceil_div(blocks.input_runs, plan.splits), blocks.lanes) * blocks.lanes;
  with_arithmetic(plan.arithmetic, [&]<class C>(C) {
    with_fold(plan.fold, [&](auto fold) {
      const auto run = [&](auto across) {
        launch(where.device, blocks.per_split * plan.splits,
               ReduceKernel<C, fold.value, across.value>{plan, blocks.result_runs, blocks.input_runs, share,
                                                         std::countr_zero<unsigned>(blocks.lanes),
                                                         Divisor(blocks.per_split)});
      };
      plan.across() ? run(std::true_type()) : run(std::false_type());
    });
  });
}

}  // namespace

void reduce(Context where, const ReducePlan& plan) {
  const Index splits = where.is_gpu() ? splits_on_gpu(plan) : splits_on_host(plan);
  if (splits == 1) return reduce_once(where, plan);

  const Index results = plan.kept.size();
  const Scratch values(where, splits * results * size_of(plan.arithmetic));
  const Scratch places(where, plan.places == nullptr ? 0 : splits * results * sizeof(Index));
  ReducePlan first = plan;
  first.splits = splits;
  first.values = {values.data(), plan.arithmetic};
  first.places = places.data<Index>();
  first.divisor = 1;
  reduce_once(where, first);

  ReducePlan rest = plan;
  rest.kept = {.extents = {results}, .strides = {{1}}};
  rest.folded = {.extents = {splits}, .strides = {{results}}};
  rest.input = first.values;
  rest.input_places = first.places;
  reduce(where, rest);
}

}  // namespace keel::detail
