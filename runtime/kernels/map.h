// The element-wise kernel: one op of elementwise.def, or one of its gradients, over strided operands.
#pragma once

#include "keel/context.h"
#include "kernels/scalar_math.h"
#include "kernels/walk.h"

namespace keel::detail {

enum class MapOp : std::uint8_t {
#define KEEL_OP(name, ...) name,
#include "kernels/elementwise.def"
};

/// How the result's dtype follows from the operands' promoted one.
enum class TypeRule : std::uint8_t {
  any,        ///< It is the same.
  number,     ///< The same, and not bool.
  floating,   ///< The smallest floating dtype that holds it.
  predicate,  ///< bool.
  choice,     ///< The same, leaving out the first operand.
};

/// Part 0 is the op's value. Part n is the gradient of operand n, and takes the result's gradient as its third input.
template <MapOp Op, int Part>
struct Functor;

// NOLINTBEGIN(bugprone-branch-clone,bugprone-macro-parentheses,bugprone-switch-missing-default-case,misc-redundant-expression)
#define KEEL_OP(name, arity, rule, kept, value, da, db, dc)                                             \
  template <int Part>                                                                                   \
  struct Functor<MapOp::name, Part> {                                                                   \
    static constexpr int kInputs = Part == 0 ? (arity) : 3;                                             \
    template <class C>                                                                                  \
    static constexpr bool kExists =                                                                     \
        Part == 0 ? TypeRule::rule != TypeRule::floating || !std::is_integral_v<C>                      \
                  : Part <= (arity) && TypeRule::rule != TypeRule::predicate && !std::is_integral_v<C>; \
    template <class C>                                                                                  \
    KEEL_HD static C apply([[maybe_unused]] C a, [[maybe_unused]] C b, [[maybe_unused]] C c) {          \
      [[maybe_unused]] const C g = c;                                                                   \
      if constexpr (Part == 0) return static_cast<C>(value);                                            \
      if constexpr (Part == 1) return static_cast<C>(da);                                               \
      if constexpr (Part == 2) return static_cast<C>(db);                                               \
      if constexpr (Part == 3) return static_cast<C>(dc);                                               \
    }                                                                                                   \
  };
#include "kernels/elementwise.def"

/// Calls `visit` with the functor, if it exists for the arithmetic type C.
template <class C, class Visit>
KEEL_HD void with_functor(MapOp op, int part, const Visit& visit) {
#define KEEL_PART(name, number)                                                                             \
  case static_cast<int>(MapOp::name) * 4 + (number):                                                        \
    if constexpr (Functor<MapOp::name, number>::template kExists<C>) visit(Functor<MapOp::name, number>{}); \
    break;
#define KEEL_OP(name, ...) KEEL_PART(name, 0) KEEL_PART(name, 1) KEEL_PART(name, 2) KEEL_PART(name, 3)
  switch (static_cast<int>(op) * 4 + part) {
#include "kernels/elementwise.def"
  }
#undef KEEL_PART
}
// NOLINTEND(bugprone-branch-clone,bugprone-macro-parentheses,bugprone-switch-missing-default-case,misc-redundant-expression)

/// A number in each arithmetic type.
union Constant {
  Index integer;
  float narrow;
  double wide;

  template <class C>
  [[nodiscard]] KEEL_HD C as() const {
    if constexpr (std::is_same_v<C, float>) return narrow;
    if constexpr (std::is_same_v<C, double>) return wide;
    if constexpr (std::is_same_v<C, Index>) return integer;
  }
};

/// Layout 0 of the walk is the output's, and 1 to 3 are the inputs'.
template <int Rank>
struct MapPlanOf {
  Walk<4, Rank> walk;
  Typed arrays[4];
  Constant constants[3] = {};  ///< For each input that has no data.
  MapOp op = MapOp::copy;
  std::uint8_t part = 0;
  DType arithmetic = DType::float32;

  /// Does one run of V elements, of any dtypes.
  template <class C, int V>
  KEEL_HD void apply(Index number) const {
    const auto run = walk.run(number, V);
    Pack<C, V> in[3];
    KEEL_UNROLL
    for (int input = 0; input < 3; ++input) {
      const Typed& array = arrays[input + 1];
      in[input] = array.data == nullptr
                      ? repeated<V>(constants[input].template as<C>())
                      : array.get<C, V>(run.offsets[input + 1], walk.strides[input + 1][0], run.length);
    }
    arrays[0].put(run.offsets[0], walk.strides[0][0], run.length, evaluate(in, part));
  }

  template <class C, int V>
  [[nodiscard]] KEEL_HD Pack<C, V> evaluate(const Pack<C, V> (&in)[3], int wanted_part) const {
    Pack<C, V> out{};
    with_functor<C>(op, wanted_part, [&](auto functor) {
      KEEL_UNROLL
      for (int lane = 0; lane < V; ++lane) out.at[lane] = functor.apply(in[0].at[lane], in[1].at[lane], in[2].at[lane]);
    });
    return out;
  }
};

using MapPlan = MapPlanOf<kMaxRank>;
using SmallMapPlan = MapPlanOf<2>;

/// `plan` has no more axes than Rank.
template <int Rank>
MapPlanOf<Rank> narrowed(const MapPlan& plan) {
  MapPlanOf<Rank> narrow{.op = plan.op, .part = plan.part, .arithmetic = plan.arithmetic};
  narrow.walk.rank = plan.walk.rank;
  memcpy(narrow.walk.extents, plan.walk.extents, sizeof narrow.walk.extents);
  for (int layout = 0; layout < 4; ++layout)
    memcpy(narrow.walk.strides[layout], plan.walk.strides[layout], Rank * sizeof(Index));
  memcpy(narrow.arrays, plan.arrays, sizeof plan.arrays);
  memcpy(narrow.constants, plan.constants, sizeof plan.constants);
  return narrow;
}

/// Any map, with a GPU thread for each run.
template <class C>
struct MapRuns {
  static constexpr int kWidth = 4;

  MapPlan plan;
  KEEL_HD void operator()(Index number) const { plan.apply<C, kWidth>(number); }
};

/// Small maps that one launch does in turn. Each block waits for its own threads between them.
struct JoinedMaps {
  static constexpr int kCapacity = 21;  // What 4 KiB of kernel parameters hold.
  static constexpr Index kMaxElements = 1024;
  /// With several blocks, for maps in which no thread needs another's results.
  static constexpr Index kMaxLevelElements = 32768;

  int count = 0;
  SmallMapPlan plans[kCapacity];
};

/// If an input lies along another axis than the output does, makes that the second one and returns true. Such a map
/// is quickest in small rectangles.
bool turn_for_tiles(Walk<4>& walk);

/// These run on a worker of `where`. The output is not empty, and overlaps an input only element for element.
void map(Context where, const MapPlan& plan);
void map_on_host(const MapPlan& plan);

}  // namespace keel::detail
