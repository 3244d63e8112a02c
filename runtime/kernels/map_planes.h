// The GPU's kernel for large maps whose inputs have one dtype. It keeps enough loads in flight to keep up with memory.
#pragma once

#include "kernels/divisor.h"
#include "kernels/kernel.h"
#include "kernels/map.h"

namespace keel::detail {

/// A kernel that knows fewer ops is shorter, and has registers for more threads. The number is its most inputs.
enum class Repertoire : std::uint8_t { copies = 1, values = 2, all = 3 };

/// A *plane* is the walk's first two axes, and a block stays within one. `Packed` runs are 16 aligned bytes of each
/// input, or one element that is repeated. Other runs are single elements.
template <class T, bool Packed, Repertoire Ops = Repertoire::all>
struct MapPlanes {
  using C = Arithmetic<T>;
  static constexpr bool kStartsEarly = true;
  static constexpr int kWidth = Packed ? 16 / sizeof(T) : 1;
  static constexpr int kTurns = Packed ? 2 : 32 / sizeof(C);
  static constexpr int kRunsPerBlock = kThreads * kTurns;
  static constexpr int kTileWidth = 32;
  static constexpr int kTileHeight = kRunsPerBlock / kTileWidth;

  template <class Output>
  static constexpr bool kWrites = std::is_same_v<Output, T> || std::is_same_v<Output, Bool> ||
                                  std::is_same_v<Output, float> || std::is_same_v<Output, BFloat16>;

  MapPlan plan;
  std::int32_t steps[4][2];  ///< Each array's bytes from one run to the next, along both axes.
  std::uint32_t rows;
  Divisor row_runs;
  Divisor plane_blocks;
  /// Blocks take tiles, not stretches of rows, because an input lies the other way in memory.
  bool tiled;
  Divisor row_tiles;
  /// A walk of one row may end in less than a run. One more block, the last, does those elements.
  int leftover;
};

}  // namespace keel::detail
