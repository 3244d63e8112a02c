#include "kernels/gpu/map_planes.cuh"

namespace keel::detail {

KEEL_MAP_PLANES(float, values)
KEEL_MAP_PLANES(BFloat16, values)
KEEL_MAP_PLANES(float, copies)
KEEL_MAP_PLANES(BFloat16, copies)

}  // namespace keel::detail
