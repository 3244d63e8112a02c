#pragma once

#include <array>
#include <mutex>

#include "storage/layers.h"

namespace keel::detail {

/// Keeps the small blocks that each thread freed last, so that threads allocate without touching shared memory.
///
/// To the counter below, shelved blocks are still in use. The shelves are emptied before its peak would rise, which
/// keeps that exact.
class ShelfLayer final : public Allocator {
 public:
#ifdef __SANITIZE_ADDRESS__
  static constexpr std::size_t kLargestBlock = 0;  // Reuse would hide a use after free.
#else
  static constexpr std::size_t kLargestBlock = 128 << 10;
#endif

  struct Totals {
    std::size_t bytes = 0;        ///< On the shelves.
    std::size_t allocations = 0;  ///< That they served.
  };

  /// Once the context's GPU has failed, everything passes straight through.
  ShelfLayer(CountingLayer& upstream, Context context) : upstream_(upstream), context_(context) {}
  ~ShelfLayer() override { release(); }

  void* allocate(std::size_t bytes) override;
  void deallocate(void* block, std::size_t bytes) noexcept override;

  /// Gives every shelved block back.
  void release() noexcept;
  [[nodiscard]] Totals totals();

  /// Call these with the leaf mutexes held.
  void before_fork() noexcept;
  void after_fork() noexcept;

 private:
  struct Block {
    void* address = nullptr;
    std::size_t bytes = 0;
  };

  // Other threads seldom want it, and only for a moment, so its lock is half as dear as a mutex.
  struct alignas(128) Shelf {
    void lock() noexcept;
    void unlock() noexcept { locked.clear(std::memory_order_release); }

    std::atomic_flag locked;
    std::size_t count = 0;
    std::size_t allocations = 0;
    std::size_t evictions = 0;
    std::array<Block, 64> blocks;
  };

  static constexpr std::size_t kShelves = 32;  // Any more threads share them.

  Shelf& own_shelf() noexcept;
  [[nodiscard]] bool has_failed() const { return context_.is_gpu() && gate_.has_failed(context_.device); }

  CountingLayer& upstream_;
  const Gate& gate_ = Gate::instance();
  Context context_;
  std::array<Shelf, kShelves> shelves_;
};

}  // namespace keel::detail
