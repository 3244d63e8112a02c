// Running a functor over a range, on host threads or on a GPU. Call these on a worker of that context.
#pragma once

#include <algorithm>
#include <functional>

#include "keel/context.h"
#include "kernels/kernel.h"
#include "storage/storage.h"

namespace keel::detail {

/// Host work of up to this many elements stays on one thread.
inline constexpr Index kGrain = 32768;

/// How many threads parallel_for can use.
int host_threads();

/// Covers [0, count) with calls of `body`, which must not throw. Each index costs about `cost` elements of work.
void parallel_for(Index count, Index cost, const std::function<void(Index begin, Index end)>& body);

void launch_kernel(int device, const void* kernel, Index blocks, const void* argument, bool starts_early);

template <class Kernel>
void launch(int device, Index blocks, const Kernel& kernel) {
  launch_kernel(device, entry_of<Kernel>(), blocks, &kernel, kStartsEarly<Kernel>);
}

template <class Functor>
void each_on_gpu(int device, Index count, const Functor& functor) {
  constexpr Index kMaxBlocks = 1 << 30;
  if (count > 0) launch(device, std::min(ceil_div(count, kThreads), kMaxBlocks), Each<Functor>{functor, count});
}

/// Calls `functor` with every index below `count`, in any order.
template <class Functor>
void each(Context where, Index count, const Functor& functor, Index cost = 1) {
  if (where.is_gpu()) return each_on_gpu(where.device, count, functor);
  parallel_for(count, cost, [&](Index begin, Index end) {
    const Functor local = functor;  // No store can change a local, so its fields stay in registers.
    for (Index index = begin; index < end; ++index) local(index);
  });
}

/// Memory for one operation's own use. On a GPU it is freed in stream order, so queued work may outlast it.
class Scratch {
 public:
  Scratch(Context where, std::size_t bytes) : buffer_(where.is_gpu() ? where : cpu(), bytes) {}

  template <class T = void>
  [[nodiscard]] T* data() const {
    return reinterpret_cast<T*>(buffer_.data());
  }

 private:
  Buffer buffer_;
};

/// Calls `visit` with a null pointer to the storage type of a floating dtype, and the number of elements that kernels
/// may move at once along an aligned row of `columns`.
template <class Visit>
void with_packing(DType dtype, Index columns, const Visit& visit) {
  const auto choose = [&]<class T>(T* type) {
    constexpr int kFull = 16 / sizeof(T);
    if (columns % kFull == 0) return visit(type, std::integral_constant<int, kFull>());
    visit(type, std::integral_constant<int, 1>());
  };
  if (dtype == DType::float32) return choose(static_cast<float*>(nullptr));
  if (dtype == DType::bfloat16) return choose(static_cast<BFloat16*>(nullptr));
  visit(static_cast<double*>(nullptr), std::integral_constant<int, 1>());
}

}  // namespace keel::detail
