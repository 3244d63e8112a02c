// Chooses a map's kernel.
#include "kernels/map.h"

#include <climits>
#include <span>

#include "kernels/launch.h"
#include "kernels/map_planes.h"

namespace keel::detail {
namespace {

// Whether every row of every array is whole runs of `width`, each aligned or, in an input, one repeated element.
bool is_packed(const MapPlan& plan, int width) {
  const auto& walk = plan.walk;
  if (walk.rank > 1 && walk.extents[0] % width != 0) return false;
  for (int layout = 0; layout < 4; ++layout) {
    const Index* strides = walk.strides[layout];
    if (strides[0] == 0) continue;
    const auto first = reinterpret_cast<std::uintptr_t>(plan.arrays[layout].data) / size_of(plan.arrays[layout].dtype);
    const auto is_odd = [&](Index elements) { return elements % width != 0; };
    if (strides[0] != 1 || first % width != 0 || std::any_of(strides + 1, strides + walk.rank, is_odd)) return false;
  }
  return true;
}

template <class Kernel>
bool map_planes(int device, MapPlan plan) {
  auto& walk = plan.walk;
  const bool tiled = Kernel::kWidth == 1 && turn_for_tiles(walk);
  const Index row_runs = walk.extents[0] / Kernel::kWidth;
  const Index rows = walk.rank > 1 ? walk.extents[1] : 1;
  const Index row_tiles = ceil_div(row_runs, Kernel::kTileWidth);
  const Index plane_blocks =
      tiled ? row_tiles * ceil_div(rows, Kernel::kTileHeight) : ceil_div(rows * row_runs, Kernel::kRunsPerBlock);
  const auto leftover = static_cast<int>(walk.extents[0] % Kernel::kWidth);
  const Index blocks = walk.rows() / rows * plane_blocks + (leftover > 0 ? 1 : 0);
  if (rows * row_runs < Kernel::kRunsPerBlock / 4 || std::max(rows * row_runs, blocks) > INT_MAX) return false;

  Kernel kernel{plan,
                {},
                static_cast<std::uint32_t>(rows),
                Divisor(row_runs),
                Divisor(plane_blocks),
                tiled,
                Divisor(row_tiles),
                leftover};
  for (int layout = 0; layout < 4; ++layout) {
    for (int axis = 0; axis < 2; ++axis) {
      const Index elements = walk.strides[layout][axis] * (axis == 0 ? Kernel::kWidth : 1);
      const Index bytes = elements * static_cast<Index>(size_of(plan.arrays[layout].dtype));
      if (std::abs(bytes) > INT_MAX) return false;
      kernel.steps[layout][axis] = static_cast<std::int32_t>(bytes);
    }
  }
  launch(device, blocks, kernel);
  return true;
}

// False, having done nothing, unless the inputs are all of T and the kernel for that can do the map.
template <class T>
bool map_large(int device, const MapPlan& plan) {
  using Packed = MapPlanes<T, true>;
  bool fits = plan.arithmetic == dtype_of<typename Packed::C>();
  for (const Typed& input : std::span(plan.arrays).subspan(1)) fits &= !input.data || input.dtype == dtype_of<T>();
  with_storage(plan.arrays[0].dtype, [&]<class Output>(Output*) { fits &= Packed::template kWrites<Output>; });
  if (!fits) return false;
  const auto run = [&]<Repertoire Ops>() {
    return is_packed(plan, Packed::kWidth) ? map_planes<MapPlanes<T, true, Ops>>(device, plan)
                                           : map_planes<MapPlanes<T, false, Ops>>(device, plan);
  };
  if constexpr (std::is_same_v<typename Packed::C, float>) {
    if (plan.part == 0 && plan.op == MapOp::copy) return run.template operator()<Repertoire::copies>();
    if (plan.part == 0 && plan.op != MapOp::where) return run.template operator()<Repertoire::values>();
  }
  return run.template operator()<Repertoire::all>();
}

}  // namespace

bool turn_for_tiles(Walk<4>& walk) {
  constexpr Index kLeastSide = 16;
  for (const Index* strides : std::span(walk.strides).subspan(1)) {
    const auto axis = std::find(strides + 1, strides + walk.rank, 1) - strides;
    if (strides[0] == 0 || axis == walk.rank || std::min(walk.extents[0], walk.extents[axis]) < kLeastSide) continue;
    std::swap(walk.extents[1], walk.extents[axis]);
    for (Index* each : walk.strides) std::swap(each[1], each[axis]);
    return true;
  }
  return false;
}

void map(Context where, const MapPlan& plan) {
  if (!where.is_gpu()) return map_on_host(plan);
  const int device = where.device;
  if (plan.walk.size() > JoinedMaps::kMaxLevelElements &&
      (map_large<float>(device, plan) || map_large<BFloat16>(device, plan) || map_large<double>(device, plan) ||
       map_large<std::int32_t>(device, plan) || map_large<Index>(device, plan))) {
    return;
  }
  with_arithmetic(plan.arithmetic,
                  [&]<class C>(C) { each_on_gpu(device, plan.walk.runs(MapRuns<C>::kWidth), MapRuns<C>{plan}); });
}

}  // namespace keel::detail
