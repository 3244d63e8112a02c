// The one __global__ function. A kernel is an overload of `run` for the struct of its arguments.
#pragma once

#include "kernels/kernel.h"

namespace keel::detail {

template <class Functor>
__device__ void run(const Each<Functor>& each) {
  const Index step = Index{gridDim.x} * kThreads;
#pragma unroll 1
  for (Index index = Index{blockIdx.x} * kThreads + threadIdx.x; index < each.count; index += step) each.functor(index);
}

/// How many blocks must fit one multiprocessor, which limits the registers. 0 leaves it to the compiler.
template <class Kernel>
inline constexpr int kLeastBlocks = 0;

template <class Kernel>
__global__ void __launch_bounds__(kThreads, kLeastBlocks<Kernel>) entry(const __grid_constant__ Kernel kernel) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  // Nothing is read or written until the kernel before is over.
  if (kStartsEarly<Kernel> && is_worth_starting_early(gridDim.x)) {
    asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
  }
#endif
  run(kernel);
}

template <class Kernel>
const void* entry_of() {
  return reinterpret_cast<const void*>(entry<Kernel>);
}

#define KEEL_KERNEL(...) template const void* entry_of<__VA_ARGS__>();

/// Every choice that with_packing makes.
#define KEEL_FOR_EACH_PACKING(define) \
  define(float, 4) define(float, 1) define(BFloat16, 8) define(BFloat16, 1) define(double, 1)

}  // namespace keel::detail
