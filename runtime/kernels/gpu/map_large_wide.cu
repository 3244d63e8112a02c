#include "kernels/gpu/map_planes.cuh"

namespace keel::detail {

KEEL_MAP_PLANES(double)
KEEL_MAP_PLANES(std::int32_t)
KEEL_MAP_PLANES(Index)

}  // namespace keel::detail
