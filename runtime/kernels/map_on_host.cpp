#include "kernels/launch.h"
#include "kernels/map.h"
#include "kernels/tiles.h"

// The C library has vector versions of these, but declares them only under -ffast-math.
#if !defined(__clang__) && __GLIBC_PREREQ(2, 35)
#define KEEL_HAS_VECTOR_VERSION(name)                                   \
  extern "C" [[gnu::simd("notinbranch")]] double name(double) noexcept; \
  extern "C" [[gnu::simd("notinbranch")]] float name##f(float) noexcept;
KEEL_HAS_VECTOR_VERSION(exp)
KEEL_HAS_VECTOR_VERSION(log)
KEEL_HAS_VECTOR_VERSION(sin)
KEEL_HAS_VECTOR_VERSION(cos)
KEEL_HAS_VECTOR_VERSION(tanh)
#endif

namespace keel::detail {
namespace {

template <class C, class F>
KEEL_VECTORISED void map_tile(C* out, const C* a, const C* b, const C* c, int length) {
#pragma omp simd
  for (int index = 0; index < length; ++index) {
    out[index] = F::apply(a[index], F::kInputs > 1 ? b[index] : 0, F::kInputs > 2 ? c[index] : 0);
  }
}

// The op for one thread, and the tiles that it reads and writes.
template <class C>
struct Workbench {
  Workbench(const MapPlan& plan, Index widest) {
    int inputs = 0;
    with_functor<C>(plan.op, plan.part, [&]<class F>(F) {
      apply = map_tile<C, F>;
      inputs = F::kInputs;
    });
    for (int input = 0; input < inputs; ++input) {
      if (plan.arrays[input + 1].data != nullptr) continue;
      const C value = plan.constants[input].as<C>();
      convert_row(buffers[input + 1], 1, &value, 0, static_cast<int>(std::min<Index>(widest, kTile)));
    }
  }

  void (*apply)(C*, const C*, const C*, const C*, int) = nullptr;
  alignas(64) C buffers[4][kTile];
};

// Here a tile is a rectangle of the first two axes, and each array is read the way that it lies.
struct Rectangles {
  explicit Rectangles(const Walk<4>& walk) : grid(walk) {
    sides[0] = walk.extents[0] <= 48 ? walk.extents[0] : 32;
    sides[1] = kTile / sides[0];
    for (int axis = 0; axis < 2; ++axis) {
      grid.extents[axis] = ceil_div(walk.extents[axis], sides[axis]);
      for (Index* strides : grid.strides) strides[axis] *= sides[axis];
    }
  }

  Index sides[2];
  Walk<4> grid;  // Its first two axes count rectangles.
};

// The processor foresees no line of the next rectangle.
void prefetch(const Typed& array, Index offset, Index length, Index element) {
  const char* start = static_cast<const char*>(array.data) + offset * element;
  for (Index byte = 0; byte <= length * element; byte += 64) __builtin_prefetch(start + byte, 0, 2);
}

template <class C>
void map_rectangles(const MapPlan& plan, Index begin, Index end) {
  const auto [sides, grid] = Rectangles(plan.walk);
  const auto element = static_cast<Index>(size_of(plan.arrays[0].dtype));
  Workbench<C> bench(plan, kTile);
  auto& [apply, buffers] = bench;
  for (Index number = begin; number < end; ++number) {
    const auto corner = grid.run(number, 1);
    const auto next = grid.run(std::min(number + 1, grid.size() - 1), 1);
    const Index places[] = {number % grid.extents[0], number / grid.extents[0] % grid.extents[1]};
    const auto side = [&](int axis) {
      return static_cast<int>(std::min(sides[axis], plan.walk.extents[axis] - places[axis] * sides[axis]));
    };
    const int width = side(0);
    for (int slot = 1; slot < 4; ++slot) {
      if (plan.arrays[slot].data == nullptr) continue;
      const Index* strides = plan.walk.strides[slot];
      const int along = strides[1] == 1 ? 1 : 0;
      const int steps[] = {1, width};
      with_storage(plan.arrays[slot].dtype, [&]<class T>(T*) {
        const T* first = static_cast<const T*>(plan.arrays[slot].data) + corner.offsets[slot];
        for (int line = 0; line < side(1 - along); ++line) {
          const Index shift = line * strides[1 - along];
          prefetch(plan.arrays[slot], next.offsets[slot] + shift, sides[along], sizeof(T));
          if constexpr (kWidens<C, T>) {
            convert_row(buffers[slot] + line * steps[1 - along], steps[along], first + shift, strides[along],
                        side(along));
          }
        }
      });
    }
    apply(buffers[0], buffers[1], buffers[2], buffers[3], width * side(1));
    const Index* strides = plan.walk.strides[0];
    for (int row = 0; row < side(1); ++row) {
      prefetch(plan.arrays[0], next.offsets[0] + row * strides[1], sides[0], element);
      store_tile(plan.arrays[0], corner.offsets[0] + row * strides[1], strides[0], width, buffers[0] + row * width);
    }
  }
}

template <class C>
void map_tiles(const MapPlan& plan, Index begin, Index end) {
  const auto& walk = plan.walk;
  Workbench<C> bench(plan, walk.extents[0]);
  auto& [apply, buffers] = bench;
  const C* in[3] = {buffers[1], buffers[2], buffers[3]};
  for (Index number = begin; number < end; ++number) {
    const auto run = walk.run(number, kTile);
    for (int slot = 1; slot < 4; ++slot) {
      if (plan.arrays[slot].data == nullptr) continue;
      in[slot - 1] = load_tile(plan.arrays[slot], run.offsets[slot], walk.strides[slot][0], run.length, buffers[slot]);
    }
    C* direct = tile_in_place<C>(plan.arrays[0], run.offsets[0], walk.strides[0][0]);
    const bool only_converts = direct == nullptr && plan.op == MapOp::copy && plan.part == 0;
    if (!only_converts) apply(direct != nullptr ? direct : buffers[0], in[0], in[1], in[2], run.length);
    if (direct != nullptr) continue;
    store_tile(plan.arrays[0], run.offsets[0], walk.strides[0][0], run.length, only_converts ? in[0] : buffers[0]);
  }
}

}  // namespace

void map_on_host(const MapPlan& plan) {
  with_arithmetic(plan.arithmetic, [&]<class C>(C) {
    if (plan.walk.rank > 1) {
      if (MapPlan turned = plan; turn_for_tiles(turned.walk)) {
        return parallel_for(Rectangles(turned.walk).grid.size(), kTile,
                            [&](Index begin, Index end) { map_rectangles<C>(turned, begin, end); });
      }
    }
    parallel_for(plan.walk.runs(kTile), std::min<Index>(plan.walk.extents[0], kTile),
                 [&](Index begin, Index end) { map_tiles<C>(plan, begin, end); });
  });
}

}  // namespace keel::detail
