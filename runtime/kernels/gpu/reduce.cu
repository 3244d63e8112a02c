#include "kernels/gpu/entry.cuh"
#include "kernels/reduce.h"

namespace keel::detail {

// Takes V neighbours, of which the first is at `place`.
template <class C, Fold F, int V>
__device__ __forceinline__ void take_pack(Folded<C, F>& state, const Pack<C, V>& pack, Index place) {
  using State = Folded<C, F>;
  C best = pack.at[0];
  int item = 0;
  KEEL_UNROLL
  for (int next = 1; next < V; ++next) {
    const C other = pack.at[next];
    if constexpr (!State::kSearches) {
      best = State::combined(best, other);
    } else if (!(State::kRises ? other <= best : other >= best) && !is_nan(best)) {
      best = other;
      item = next;
    }
  }
  state.take(best, place + item);
}

// Calls `take` for this lane's numbers below `count`, with what `load` gave. Several loads are in flight at once.
template <int InFlight, class Load, class Take>
__device__ __forceinline__ void stream_through(int lane, int lanes, int count, const Load& load, const Take& take) {
#pragma unroll 1
  for (int number = lane; number < count; number += InFlight * lanes) {
    decltype(load(0)) loaded[InFlight];
    KEEL_UNROLL
    for (int turn = 0; turn < InFlight; ++turn) loaded[turn] = load(lesser(number + turn * lanes, count - 1));
    KEEL_UNROLL
    for (int turn = 0; turn < InFlight; ++turn) {
      if (number + turn * lanes < count) take(loaded[turn], number + turn * lanes);
    }
  }
}

// Folds this lane's part of `count` elements, from the one at `place`. A long row is read 16 aligned bytes at a time.
template <class C, Fold F, class T>
__device__ __forceinline__ void fold_along(Folded<C, F>& state, const T* row, Index stride, Index place, int count,
                                           int lane, int lanes) {
  constexpr int kWidth = 16 / sizeof(T);
  using Bytes = Word<Pack<T, kWidth>>;
  int head = count;
  int packed = 0;
  if (stride == 1 && count >= 16 * kWidth) {
    head = static_cast<int>(-reinterpret_cast<std::uintptr_t>(row) % 16 / sizeof(T));
    packed = (count - head) / kWidth * kWidth;
    stream_through<4>(
        lane, lanes, packed / kWidth, [&](int number) { return reinterpret_cast<const Bytes*>(row + head)[number]; },
        [&](const Bytes& bytes, int number) {
          take_pack(state, convert<C>(bits_as<Pack<T, kWidth>>(bytes)), place + head + number * kWidth);
        });
  }
  const auto index_of = [&](int number) { return number < head ? number : number + packed; };
  stream_through<5>(
      lane, lanes, count - packed, [&](int number) { return row[index_of(number) * stride]; },
      [&](T value, int number) { state.take(convert<C>(value), place + index_of(number)); });
}

// The same for `length` rows side by side, whose first elements are `gap` apart.
template <class C, Fold F, class T>
__device__ __forceinline__ void fold_across(Folded<C, F> (&states)[4], const T* row, Index gap, int length,
                                            Index stride, Index place, int count, int lane, int lanes) {
  using Four = Pack<T, 4>;
  constexpr int kInFlight = sizeof(T) == 8 ? 2 : 4;
  const auto take = [&](const Four& four, int number) {
    KEEL_UNROLL
    for (int item = 0; item < 4; ++item) states[item].take(convert<C>(four.at[item]), place + number);
  };
  if (is_whole_pack<4>(row, gap, length) && stride % 4 == 0) {
    return stream_through<sizeof(T) < 4 ? 8 : kInFlight>(
        lane, lanes, count, [&](int number) { return *reinterpret_cast<const Word<Four>*>(row + number * stride); },
        [&](const Word<Four>& bytes, int number) { take(bits_as<Four>(bytes), number); });
  }
  const auto load = [&](int number) {
    Four four;
    KEEL_UNROLL
    for (int item = 0; item < 4; ++item) four.at[item] = row[number * stride + (item < length ? item * gap : 0)];
    return four;
  };
  stream_through<kInFlight>(lane, lanes, count, load, take);
}

// Neighbouring threads always read neighbouring memory: they differ in their results or in their lanes.
template <class C, Fold F, bool Across>
__device__ void run(const ReduceKernel<C, F, Across>& kernel) {
  using State = Folded<C, F>;
  constexpr int kResults = Across ? 4 : 1;
  constexpr int kInputs = Across ? 1 : 4;
  const ReducePlan& plan = kernel.plan;
  const unsigned lanes = 1U << kernel.lane_bits;
  const unsigned groups = kThreads >> kernel.lane_bits;
  const unsigned lane = Across ? threadIdx.x * lanes / kThreads : threadIdx.x & (lanes - 1);
  const unsigned group = Across ? threadIdx.x & (groups - 1) : threadIdx.x >> kernel.lane_bits;
  const auto [split, block] = kernel.split_blocks.divide(blockIdx.x);
  const Index mine = Index{block} * groups + group;
  const bool active = mine < kernel.result_runs;
  const auto results = plan.kept.run(active ? mine : 0, kResults);
  const Index stride = Across ? plan.kept.strides[0][0] : plan.folded.strides[0][0];

  State states[4] = {State::nothing(), State::nothing(), State::nothing(), State::nothing()};
  const Index begin = split * kernel.share;
  Index end = active ? lesser(kernel.input_runs, begin + kernel.share) : 0;

  if (plan.folded.rank == 1 && plan.input_places == nullptr && begin < end) {
    with_storage(plan.input.dtype, [&](auto* type) {
      using T = std::remove_pointer_t<decltype(type)>;
      if constexpr (std::is_same_v<C, Arithmetic<T>>) {
        const Index step = plan.folded.strides[0][0];
        const Index place = begin * kInputs;
        const T* row = static_cast<const T*>(plan.input.data) + results.offsets[0] + place * step;
        const auto count = static_cast<int>(lesser(end * kInputs, plan.folded.extents[0]) - place);
        if constexpr (Across) fold_across(states, row, stride, results.length, step, place, count, lane, lanes);
        if constexpr (!Across) fold_along(states[0], row, step, place, count, lane, lanes);
        end = 0;
      }
    });
  }
#pragma unroll 1
  for (Index number = begin + lane; number < end; number += lanes) {
    const auto inputs = plan.folded.run(number, kInputs);
    const Index offset = results.offsets[0] + inputs.offsets[0];
    const int length = Across ? results.length : inputs.length;
    const auto pack = plan.input.get<C, 4>(offset, stride, length);
    KEEL_UNROLL
    for (int item = 0; item < 4; ++item) {
      if (item >= length) continue;
      const bool carried = State::kSearches && plan.input_places != nullptr;
      states[Across ? item : 0].take(
          pack.at[item], carried ? plan.input_places[offset + item * stride] : inputs.first + (Across ? 0 : item));
    }
  }

  __shared__ C values[kResults][kThreads];
  __shared__ Index places[State::kSearches ? kResults : 1][State::kSearches ? kThreads : 1];
#pragma unroll 1
  for (unsigned half = lanes / 2; half > 0; half /= 2) {
    const unsigned partner = threadIdx.x + half * (Across ? groups : 1);
    KEEL_UNROLL
    for (int item = 0; item < kResults && lane >= half && lane < 2 * half; ++item) {
      values[item][threadIdx.x] = states[item].value;
      if constexpr (State::kSearches) places[item][threadIdx.x] = states[item].place;
    }
    __syncthreads();
    KEEL_UNROLL
    for (int item = 0; item < kResults && lane < half; ++item) {
      states[item].take(values[item][partner], State::kSearches ? places[item][partner] : 0);
    }
  }
  if (!active || lane != 0) return;
  const Index slot = split * plan.kept.size() + results.first;
#pragma unroll 1
  for (int item = 0; item < results.length; ++item) {
    plan.emit(slot + item, states[0]);
    KEEL_UNROLL
    for (int next = 1; next < kResults; ++next) states[next - 1] = states[next];
  }
}

#define KEEL_FOLD(C, fold) \
  KEEL_KERNEL(ReduceKernel<C, Fold::fold, false>) KEEL_KERNEL(ReduceKernel<C, Fold::fold, true>)
#define KEEL_FOLDS(C) \
  KEEL_FOLD(C, sum) KEEL_FOLD(C, prod) KEEL_FOLD(C, max) KEEL_FOLD(C, min) KEEL_FOLD(C, argmax) KEEL_FOLD(C, argmin)
KEEL_FOLDS(float)
KEEL_FOLDS(double)
KEEL_FOLDS(Index)

}  // namespace keel::detail
