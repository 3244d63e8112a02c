// The reduction kernel. Its order of additions depends only on shapes, strides and alignment, so results repeat.
#pragma once

#include <cmath>

#include "keel/context.h"
#include "kernels/divisor.h"
#include "kernels/walk.h"

namespace keel::detail {

enum class Fold : std::uint8_t { sum, prod, max, min, argmax, argmin };

/// A partial result. NaN wins a maximum or minimum, and the first of equals wins a search.
template <class C, Fold F>
struct Folded {
  static constexpr bool kSearches = F == Fold::argmax || F == Fold::argmin;
  static constexpr bool kCompares = F != Fold::sum && F != Fold::prod;
  static constexpr bool kRises = F == Fold::max || F == Fold::argmax;

  C value;
  Index place;  ///< Only a search uses it.

  KEEL_HD static Folded nothing() {
    if constexpr (F == Fold::sum || F == Fold::prod) {
      return {F == Fold::sum ? C(0) : C(1), 0};
    } else if constexpr (std::is_integral_v<C>) {
      return {kRises ? INT64_MIN : INT64_MAX, INT64_MAX};
    } else {
      return {kRises ? -INFINITY : INFINITY, INT64_MAX};
    }
  }

  /// For numbers or vectors of them. A comparison passes over a NaN in `other`.
  template <class T, class Other>
  KEEL_HD static void fold_numbers(T& into, const Other& other) {
    if constexpr (F == Fold::sum) into += other;
    if constexpr (F == Fold::prod) into *= other;
    if constexpr (kCompares && kRises) into = other > into ? other : into;
    if constexpr (kCompares && !kRises) into = other < into ? other : into;
  }

  KEEL_HD static C combined(C a, C b) {
    fold_numbers(a, b);
    return kCompares && is_nan(b) ? b : a;
  }

  KEEL_HD void take(C other, Index other_place) {
    if constexpr (kSearches) {
      const bool tie = other == value || (is_nan(other) && is_nan(value));
      const bool wins = tie ? other_place < place : (kRises ? other > value : other < value) || is_nan(other);
      if (wins) *this = {other, other_place};
    } else {
      value = combined(value, other);
    }
  }
};

template <class Visit>
void with_fold(Fold fold, const Visit& visit) {
  if (fold == Fold::sum) visit(std::integral_constant<Fold, Fold::sum>());
  if (fold == Fold::prod) visit(std::integral_constant<Fold, Fold::prod>());
  if (fold == Fold::max) visit(std::integral_constant<Fold, Fold::max>());
  if (fold == Fold::min) visit(std::integral_constant<Fold, Fold::min>());
  if (fold == Fold::argmax) visit(std::integral_constant<Fold, Fold::argmax>());
  if (fold == Fold::argmin) visit(std::integral_constant<Fold, Fold::argmin>());
}

/// Both walks are over the input. The results are contiguous, in the order of `kept`.
struct ReducePlan {
  Walk<1> kept;
  Walk<1> folded;
  Typed input;
  Typed values;             ///< Where the results go, unless its data is null.
  Index* places = nullptr;  ///< Where a search's results go.
  Fold fold = Fold::sum;
  DType arithmetic = DType::float32;
  double divisor = 1;

  // A long reduction is split, and a further pass folds the partial results.
  const Index* input_places = nullptr;
  Index splits = 1;

  /// Whether neighbours in memory go to different results.
  [[nodiscard]] bool across() const {
    return kept.extents[0] > 1 &&
           (folded.extents[0] <= 1 || std::abs(kept.strides[0][0]) < std::abs(folded.strides[0][0]));
  }

  template <class C, Fold F>
  KEEL_HD void emit(Index slot, Folded<C, F> result) const {
    if constexpr (Folded<C, F>::kSearches) places[slot] = result.place;
    if constexpr (F == Fold::sum && !std::is_integral_v<C>) result.value /= static_cast<C>(divisor);
    if (values.data != nullptr) values.put(slot, result.value);
  }
};

/// On a GPU, 2^lane_bits threads share each run of results. Runs are 4 wide in the direction of memory.
template <class C, Fold F, bool Across>
struct ReduceKernel {
  ReducePlan plan;
  Index result_runs;
  Index input_runs;
  Index share;  ///< The input runs of each split.
  int lane_bits;
  Divisor split_blocks;
};

/// These run on a worker of `where`. There is at least one result.
void reduce(Context where, const ReducePlan& plan);
Index splits_on_host(const ReducePlan& plan);
void reduce_on_host(const ReducePlan& plan);

}  // namespace keel::detail
