// Passes over a contiguous matrix in which each column has constants of its own, and may have two sums.
//
// A pass has the arithmetic type A and the pack width kWidth, and says whether it kSums. `constants(column)` is read
// once for many rows. `fetch(offset)` only loads, so that several can be in flight before `use` needs one.
#pragma once

#include "kernels/values.h"

namespace keel::detail {

template <class A, int V>
struct ColumnSums {
  Pack<A, V> first;
  Pack<A, V> second;
};

/// Each of `bands` sets of rows leaves its sums in `partials`, as [band][2][columns].
template <class Pass>
struct ColumnKernel {
  static constexpr bool kStartsEarly = true;

  Pass pass;
  Index rows;
  Index columns;
  Index bands;
  int packs_per_block;
  typename Pass::A* partials;
};

/// Adds up each column's partial sums, and calls `finish(column, first, second)`.
template <class Finish>
struct ColumnTotals {
  static constexpr bool kStartsEarly = true;
  static constexpr int kColumnsPerBlock = 8;

  Finish finish;
  Index columns;
  Index bands;
  const typename Finish::A* partials;
};

}  // namespace keel::detail
