#include "kernels/gpu/entry.cuh"
#include "kernels/map.h"

namespace keel::detail {

KEEL_KERNEL(Each<MapRuns<float>>)
KEEL_KERNEL(Each<MapRuns<double>>)
KEEL_KERNEL(Each<MapRuns<Index>>)

}  // namespace keel::detail
