#include "kernels/gpu/map_planes.cuh"

namespace keel::detail {

KEEL_MAP_PLANES(float, all)
KEEL_MAP_PLANES(BFloat16, all)
KEEL_MAP_PLANES(double, all)
KEEL_MAP_PLANES(std::int32_t, all)
KEEL_MAP_PLANES(Index, all)

}  // namespace keel::detail
