#pragma once

#include "kernels/gpu/entry.cuh"
#include "kernels/map_planes.h"

namespace keel::detail {

// A run that is outside the plane loads what the nearest one does, and stores nothing.
struct PlanePlace {
  std::int32_t column, row;
  bool inside;
};

template <class Kernel>
__device__ __forceinline__ void find_places(const Kernel& kernel, unsigned block,
                                            PlanePlace (&places)[Kernel::kTurns]) {
  if (Kernel::kWidth == 1 && kernel.tiled) {
    // A warp takes 8 columns of 4 rows, which is a few cache lines whichever way an array lies.
    const auto tile = kernel.row_tiles.divide(block);
    const unsigned column = tile.rest * Kernel::kTileWidth + threadIdx.x % 8 + threadIdx.x / 32 % 4 * 8;
    const unsigned first_row = tile.quotient * Kernel::kTileHeight + threadIdx.x / 8 % 4 + threadIdx.x / 128 * 4;
    KEEL_UNROLL
    for (int turn = 0; turn < Kernel::kTurns; ++turn) {
      const unsigned row = first_row + turn * (kThreads / Kernel::kTileWidth);
      places[turn] = {static_cast<int>(lesser(column, kernel.row_runs.value() - 1)),
                      static_cast<int>(lesser(row, kernel.rows - 1)),
                      column < kernel.row_runs.value() && row < kernel.rows};
    }
    return;
  }
  const unsigned last = kernel.rows * kernel.row_runs.value() - 1;
  KEEL_UNROLL
  for (int turn = 0; turn < Kernel::kTurns; ++turn) {
    const unsigned number = block * Kernel::kRunsPerBlock + turn * kThreads + threadIdx.x;
    const auto place = kernel.row_runs.divide(lesser(number, last));
    places[turn] = {static_cast<int>(place.rest), static_cast<int>(place.quotient), number <= last};
  }
}

template <class T, Repertoire Ops>
inline constexpr int kLeastBlocks<MapPlanes<T, false, Ops>> = 4;

template <class T, bool Packed, Repertoire Ops>
__device__ void run(const MapPlanes<T, Packed, Ops>& kernel) {
  using Kernel = MapPlanes<T, Packed, Ops>;
  constexpr int kInputs = static_cast<int>(Ops);
  using C = typename Kernel::C;
  constexpr int kWidth = Kernel::kWidth;
  constexpr int kTurns = Kernel::kTurns;
  const MapPlan& plan = kernel.plan;
  if (Packed && kernel.leftover > 0 && blockIdx.x == gridDim.x - 1) {
    if (threadIdx.x < kernel.leftover) plan.apply<C, 1>(plan.walk.extents[0] - 1 - threadIdx.x);
    return;
  }

  auto [plane, block] = kernel.plane_blocks.divide(blockIdx.x);
  Index starts[4] = {};
#pragma unroll 1
  for (int axis = 2; axis < plan.walk.rank; ++axis) {
    const auto extent = static_cast<unsigned>(plan.walk.extents[axis]);
    KEEL_UNROLL
    for (int layout = 0; layout < 4; ++layout) starts[layout] += plane % extent * plan.walk.strides[layout][axis];
    plane /= extent;
  }
  PlanePlace places[kTurns];
  find_places(kernel, block, places);
  const auto address = [&](int layout, int turn, auto* type) {
    auto* start = reinterpret_cast<char*>(static_cast<decltype(type)>(plan.arrays[layout].data) + starts[layout]);
    return reinterpret_cast<decltype(type)>(start + Index{places[turn].column} * kernel.steps[layout][0] +
                                            Index{places[turn].row} * kernel.steps[layout][1]);
  };
  const auto is_repeated = [&](int input) { return Packed && kernel.steps[input + 1][0] == 0; };

  // Nothing is converted until every load has begun.
  constexpr T* kInput = nullptr;
  Word<Pack<T, kWidth>> loaded[3][kTurns];
  KEEL_UNROLL
  for (int input = 0; input < kInputs; ++input) {
    if (plan.arrays[input + 1].data == nullptr || is_repeated(input)) continue;
    KEEL_UNROLL
    for (int turn = 0; turn < kTurns; ++turn) {
      loaded[input][turn] = *reinterpret_cast<const Word<Pack<T, kWidth>>*>(address(input + 1, turn, kInput));
    }
  }

  // Each round has its own copy of every op, so it takes as many turns as registers allow.
  constexpr int kLanes = 32 / sizeof(C);
  constexpr int kRoundTurns = kLanes / kWidth;
  KEEL_UNROLL
  for (int first = 0; first < kTurns; first += kRoundTurns) {
    Pack<C, kLanes> in[3] = {};
    KEEL_UNROLL
    for (int input = 0; input < kInputs; ++input) {
      const auto gather = [&](const auto& pack_of) {
        KEEL_UNROLL
        for (int lane = 0; lane < kLanes; ++lane) {
          in[input].at[lane] = convert<C>(pack_of(first + lane / kWidth).at[lane % kWidth]);
        }
      };
      if (plan.arrays[input + 1].data == nullptr) {
        in[input] = repeated<kLanes>(plan.constants[input].as<C>());
      } else if (is_repeated(input)) {
        gather([&](int turn) { return repeated<kWidth>(*address(input + 1, turn, kInput)); });
      } else {
        gather([&](int turn) { return bits_as<Pack<T, kWidth>>(loaded[input][turn]); });
      }
    }
    const Pack<C, kLanes> out =
        Ops == Repertoire::copies ? in[0] : plan.evaluate(in, Ops == Repertoire::all ? plan.part : 0);
    with_storage(plan.arrays[0].dtype, [&](auto* type) {
      if constexpr (Kernel::template kWrites<std::remove_pointer_t<decltype(type)>>) {
        KEEL_UNROLL
        for (int turn = 0; turn < kRoundTurns; ++turn) {
          Pack<C, kWidth> piece;
          KEEL_UNROLL
          for (int lane = 0; lane < kWidth; ++lane) piece.at[lane] = out.at[turn * kWidth + lane];
          if (places[first + turn].inside) write_pack(address(0, first + turn, type), piece);
        }
      }
    });
  }
}

#define KEEL_MAP_PLANES(T, ops) \
  KEEL_KERNEL(MapPlanes<T, true, Repertoire::ops>) KEEL_KERNEL(MapPlanes<T, false, Repertoire::ops>)

}  // namespace keel::detail
