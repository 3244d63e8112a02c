#include "kernels/launch.h"

#include <cuda_runtime_api.h>
#if defined(_OPENMP)
extern "C" int omp_get_max_threads();  // The header is the compiler's own, and clang-tidy has none.
#endif

#include "device/gpu.h"
#include "engine/engine.h"

namespace keel::detail {

int host_threads() {
#ifdef _OPENMP
  // OpenMP's team does not survive a fork. A child has new workers, but may go on with any other thread.
  return Engine::on_worker_thread() ? omp_get_max_threads() : 1;
#else
  return 1;
#endif
}

void parallel_for(Index count, Index cost, const std::function<void(Index begin, Index end)>& body) {
  const Index step = std::max<Index>(kGrain / std::max<Index>(cost, 1), 1);
  if (count <= step || count * cost <= 2 * kGrain || host_threads() == 1) return body(0, count);
  const Index pieces = ceil_div(count, step);
#ifdef _OPENMP
#pragma omp parallel for schedule(static)
#endif
  for (Index piece = 0; piece < pieces; ++piece) body(piece * step, std::min(count, (piece + 1) * step));
}

namespace {

// Only code that was compiled for compute capability 9.0 or later waits for the kernel before. The device picks among
// the same versions in every file, so one kernel answers for all.
bool can_start_early(const Gpu& gpu, const void* kernel) {
  thread_local int version = 0;
  if (version == 0) {
    cudaFuncAttributes attributes{};
    gpu.call("cudaFuncGetAttributes", [&] { return cudaFuncGetAttributes(&attributes, kernel); });
    version = attributes.ptxVersion;
  }
  return version >= 90;
}

}  // namespace

void launch_kernel(int device, const void* kernel, Index blocks, const void* argument, bool starts_early) {
  const Gpu& gpu = Gpu::at(device);
  void* arguments[] = {const_cast<void*>(argument)};
  const dim3 grid(static_cast<unsigned>(blocks));
  if (!starts_early || !is_worth_starting_early(blocks) || !can_start_early(gpu, kernel)) {
    return gpu.call("cudaLaunchKernel",
                    [&] { return cudaLaunchKernel(kernel, grid, dim3(kThreads), arguments, 0, gpu.stream()); });
  }
  cudaLaunchAttribute early{.id = cudaLaunchAttributeProgrammaticStreamSerialization,
                            .val = {.programmaticStreamSerializationAllowed = 1}};
  const cudaLaunchConfig_t config{grid, dim3(kThreads), 0, gpu.stream(), &early, 1};
  gpu.call("cudaLaunchKernelExC", [&] { return cudaLaunchKernelExC(&config, kernel, arguments); });
}

}  // namespace keel::detail
