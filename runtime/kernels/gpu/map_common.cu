// The maps that most programs use. CUDA loads a file's kernels together, so the rest are kept apart.
#include "kernels/fill.h"
#include "kernels/gpu/entry.cuh"
#include "kernels/map.h"

namespace keel::detail {

__device__ void run(const JoinedMaps& maps) {
#pragma unroll 1
  for (int turn = 0; turn < maps.count; ++turn) {
    const auto& plan = maps.plans[turn];
    const auto size = static_cast<unsigned>(plan.walk.extents[0] * (plan.walk.rank > 1 ? plan.walk.extents[1] : 1));
#pragma unroll 1
    for (unsigned index = blockIdx.x * kThreads + threadIdx.x; index < size; index += gridDim.x * kThreads) {
      with_arithmetic(plan.arithmetic, [&](auto zero) { plan.apply<decltype(zero), 1>(index); });
    }
    __syncthreads();
  }
}

KEEL_KERNEL(JoinedMaps)
KEEL_KERNEL(Each<Fill>)

}  // namespace keel::detail
