#pragma once

#include <memory>
#include <vector>

#include "keel/memory.h"
#include "storage/allocator.h"

namespace keel::detail {

class CachingLayer;
class CountingLayer;
class ForkPrivateLayer;
class RecentBlocksLayer;
class ReclaimingLayer;
class ShelfLayer;

/// One context's stack of allocators. Thread-safe. From the top:
///
///     cpu     shelf  counting                        reclaiming  recent   counting  host
///     gpu     shelf  counting                 gated  reclaiming  caching  counting  device
///     pinned         counting  fork-private   gated  reclaiming  caching  counting  pinned
class Storage final : public Allocator {
 public:
  /// Throws InvalidDevice for an impossible index. Makes no CUDA call. The object is never destroyed.
  static Storage& of(Context context);

  /// `finish` completes the queued work that holds freed memory. Set it while the library loads.
  static void set_pending_free_handler(void (*finish)());

  /// Call these with the leaf mutexes held.
  static void before_fork() noexcept;
  static void after_fork(bool in_child) noexcept;

  void* allocate(std::size_t bytes) override;
  void deallocate(void* block, std::size_t bytes) noexcept override { layers_.back()->deallocate(block, bytes); }

  /// Throws if this context's blocks can no longer be read and written.
  void require_accessible() const;

  void release_cache();
  [[nodiscard]] Context context() const { return context_; }
  [[nodiscard]] MemoryStats stats() const;
  [[nodiscard]] ReclaimingLayer& reclaiming() const { return *reclaiming_; }

 private:
  explicit Storage(Context context);

  template <class Layer, class... Args>
  Layer* stack(Args&&... args);

  Context context_;
  Counter abandoned_frees_ = 0;
  std::vector<std::unique_ptr<Allocator>> layers_;  // Bottom first.
  CountingLayer* reserved_ = nullptr;
  CachingLayer* cache_ = nullptr;
  RecentBlocksLayer* recent_ = nullptr;
  ReclaimingLayer* reclaiming_ = nullptr;
  ForkPrivateLayer* fork_private_ = nullptr;
  CountingLayer* in_use_ = nullptr;
  ShelfLayer* shelves_ = nullptr;
};

/// Owns one block, or none if `bytes` is 0.
class Buffer {
 public:
  Buffer(Context context, std::size_t bytes);
  /// Stands for another owner's block, and holds `owner` meanwhile.
  Buffer(Context context, std::byte* data, std::size_t bytes, std::shared_ptr<const void> owner);
  ~Buffer();
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  [[nodiscard]] const Storage& storage() const { return storage_; }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  [[nodiscard]] std::byte* data() const { return data_; }

 private:
  Storage& storage_;
  std::size_t bytes_;
  std::byte* data_ = nullptr;
  bool is_own_ = true;
  std::shared_ptr<const void> owner_;
};

}  // namespace keel::detail
