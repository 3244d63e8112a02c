#include "kernels/launch.h"
#include "kernels/reduce.h"
#include "kernels/tiles.h"

namespace keel::detail {
namespace {

// Independent lanes keep the processor busy, and a sum's rounding errors small. The vectors are written out, since the
// compiler leaves an array of lanes in memory.
template <class C, Fold F>
KEEL_VECTORISED C fold_tile(const C* tile, int length) {
  using State = Folded<C, F>;
  using Vector [[gnu::vector_size(32)]] = C;
  constexpr int kLanes = 32 / sizeof(C);
  constexpr int kVectors = 4;
  C result = State::nothing().value;
  int index = 0;
  if (length >= kVectors * kLanes) {
    Vector folded[kVectors] = {result - Vector{}, result - Vector{}, result - Vector{}, result - Vector{}};
    Vector probes[kVectors] = {};  // An extreme loses a NaN, but a sum keeps it.
    for (; index + kVectors * kLanes <= length; index += kVectors * kLanes) {
#pragma GCC unroll 4
      for (int turn = 0; turn < kVectors; ++turn) {
        Vector next;
        std::memcpy(&next, tile + index + turn * kLanes, sizeof next);
        State::fold_numbers(folded[turn], next);
        if (State::kCompares) probes[turn] += next;
      }
    }
    for (int turn = 1; turn < kVectors; ++turn) State::fold_numbers(folded[0], folded[turn]);
    const Vector probe = probes[0] + probes[1] + probes[2] + probes[3];
    bool doubtful = false;
    for (int lane = 0; lane < kLanes; ++lane) {
      State::fold_numbers(result, C{folded[0][lane]});
      doubtful |= is_nan(probe[lane]);
    }
    if (doubtful) index = 0;
  }
  for (; index < length; ++index) result = State::combined(result, tile[index]);
  return result;
}

template <class C, Fold F>
KEEL_VECTORISED void fold_into(C* results, const C* tile, int length) {
#pragma omp simd
  for (int index = 0; index < length; ++index) results[index] = Folded<C, F>::combined(results[index], tile[index]);
}

// The first place of `wanted`, or of a NaN. There is one. Taking the least of all, with no early end, vectorises.
template <class C>
KEEL_VECTORISED int first_of(const C* tile, int length, C wanted) {
  int first = length;
#pragma omp simd reduction(min : first)
  for (int index = 0; index < length; ++index) {
    const bool matches = (tile[index] == wanted) | is_nan(tile[index]);
    first = lesser(first, matches ? index : length);
  }
  return first;
}

Index place_of(const ReducePlan& plan, Index offset, Index place) {
  return plan.input_places != nullptr ? plan.input_places[offset] : place;
}

// One result, from the input runs [begin, end).
template <class C, Fold F>
void fold_along(const ReducePlan& plan, Index result, Index slot, Index begin, Index end) {
  using State = Folded<C, F>;
  alignas(64) C buffer[kTile];
  const Index base = plan.kept.run(result, 1).offsets[0];
  const Index stride = plan.folded.strides[0][0];
  State state = State::nothing();
  for (Index number = begin; number < end; ++number) {
    const auto run = plan.folded.run(number, kTile);
    const C* tile = load_tile(plan.input, base + run.offsets[0], stride, run.length, buffer);
    const C best = fold_tile<C, F>(tile, run.length);
    if constexpr (State::kSearches) {
      // Until the end it knows only the tile. Partial results lie in order, so among them too the first wins.
      if (number > begin && (is_nan(state.value) || State::combined(best, state.value) == state.value)) continue;
      state = {best, number};
    } else {
      state.take(best, 0);
    }
  }
  if (State::kSearches && begin < end) {
    const auto run = plan.folded.run(state.place, kTile);
    const C* tile = load_tile(plan.input, base + run.offsets[0], stride, run.length, buffer);
    const Index index = first_of(tile, run.length, state.value);
    state.place = place_of(plan, base + run.offsets[0] + index * stride, run.first + index);
  }
  plan.emit(slot + result, state);
}

// One run of results, from the inputs [begin, end) of each.
template <class C, Fold F>
void fold_across(const ReducePlan& plan, Index results, Index slot, Index begin, Index end) {
  using State = Folded<C, F>;
  alignas(64) C buffer[kTile];
  alignas(64) C values[kTile];
  Index places[kTile];
  const auto run = plan.kept.run(results, kTile);
  const Index stride = plan.kept.strides[0][0];
  std::fill_n(values, run.length, State::nothing().value);
  std::fill_n(places, run.length, State::nothing().place);
  for (Index number = begin; number < end; ++number) {
    const Index offset = run.offsets[0] + plan.folded.run(number, 1).offsets[0];
    const C* tile = load_tile(plan.input, offset, stride, run.length, buffer);
    if constexpr (State::kSearches) {
      for (int index = 0; index < run.length; ++index) {
        State state{values[index], places[index]};
        state.take(tile[index], place_of(plan, offset + index * stride, number));
        values[index] = state.value;
        places[index] = state.place;
      }
    } else {
      fold_into<C, F>(values, tile, run.length);
    }
  }
  for (int index = 0; index < run.length; ++index)
    plan.emit(slot + run.first + index, State{values[index], places[index]});
}

}  // namespace

Index splits_on_host(const ReducePlan& plan) {
  constexpr Index kLongestChain = 256;
  if (plan.kept.size() * plan.folded.size() <= kGrain) return 1;
  return std::max<Index>(ceil_div(plan.folded.runs(plan.across() ? 1 : kTile), kLongestChain), 1);
}

void reduce_on_host(const ReducePlan& plan) {
  const bool across = plan.across();
  void (*fold_part)(const ReducePlan&, Index, Index, Index, Index) = nullptr;
  with_arithmetic(plan.arithmetic, [&]<class C>(C) {
    with_fold(plan.fold,
              [&](auto fold) { fold_part = across ? fold_across<C, fold.value> : fold_along<C, fold.value>; });
  });
  const Index results = plan.kept.size();
  const Index result_runs = plan.kept.runs(across ? kTile : 1);
  const Index input_runs = plan.folded.runs(across ? 1 : kTile);
  const Index share = ceil_div(input_runs, plan.splits);
  const Index parts = result_runs * plan.splits;
  parallel_for(parts, results * plan.folded.size() / parts, [&](Index begin, Index end) {
    for (Index part = begin; part < end; ++part) {
      const Index split = part / result_runs;
      fold_part(plan, part % result_runs, split * results, split * share, std::min(input_runs, (split + 1) * share));
    }
  });
}

}  // namespace keel::detail
