#include "kernels/gpu/map_planes.cuh"

namespace keel::detail {

KEEL_MAP_PLANES(float)
KEEL_MAP_PLANES(BFloat16)

}  // namespace keel::detail
