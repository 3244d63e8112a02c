#include "storage/shelf_layer.h"

#include <thread>
#include <utility>

namespace keel::detail {

void ShelfLayer::Shelf::lock() noexcept {
  while (locked.test_and_set(std::memory_order_acquire)) std::this_thread::yield();
}

ShelfLayer::Shelf& ShelfLayer::own_shelf() noexcept {
  static constinit Counter threads_seen = 0;
  static constinit thread_local std::size_t number = 0;
  if (number == 0) number = ++threads_seen;
  return shelves_[number % kShelves];
}

void* ShelfLayer::allocate(std::size_t bytes) {
  if (has_failed()) return upstream_.allocate(bytes);
  if (bytes <= kLargestBlock) {
    Shelf& shelf = own_shelf();
    const std::lock_guard lock(shelf);
    for (std::size_t index = shelf.count; index-- > 0;) {
      if (shelf.blocks[index].bytes != bytes) continue;
      ++shelf.allocations;
      return std::exchange(shelf.blocks[index], shelf.blocks[--shelf.count]).address;
    }
  }
  if (upstream_.bytes() + bytes > upstream_.peak_bytes()) release();
  return upstream_.allocate(bytes);
}

void ShelfLayer::deallocate(void* block, std::size_t bytes) noexcept {
  Block freed{block, bytes};
  if (bytes <= kLargestBlock && !has_failed()) {
    Shelf& shelf = own_shelf();
    const std::lock_guard lock(shelf);
    if (shelf.count < shelf.blocks.size()) {
      shelf.blocks[shelf.count++] = freed;
      return;
    }
    // Or sizes that are no longer wanted would fill the shelf for good.
    std::swap(freed, shelf.blocks[shelf.evictions++ % shelf.count]);
  }
  upstream_.deallocate(freed.address, freed.bytes);
}

void ShelfLayer::release() noexcept {
  for (Shelf& shelf : shelves_) {
    for (std::unique_lock lock(shelf); shelf.count > 0; lock.lock()) {
      const Block block = shelf.blocks[--shelf.count];
      lock.unlock();
      upstream_.deallocate(block.address, block.bytes);
    }
  }
}

ShelfLayer::Totals ShelfLayer::totals() {
  Totals totals;
  for (Shelf& shelf : shelves_) {
    const std::lock_guard lock(shelf);
    totals.allocations += shelf.allocations;
    for (std::size_t index = 0; index < shelf.count; ++index) totals.bytes += shelf.blocks[index].bytes;
  }
  return totals;
}

void ShelfLayer::before_fork() noexcept {
  for (Shelf& shelf : shelves_) shelf.lock();
}

void ShelfLayer::after_fork() noexcept {
  for (Shelf& shelf : shelves_) shelf.unlock();
}

}  // namespace keel::detail
