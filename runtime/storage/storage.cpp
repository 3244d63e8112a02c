#include "storage/storage.h"

#include "device/failure.h"
#include "storage/caching_layer.h"
#include "storage/fork_private_layer.h"
#include "storage/layers.h"
#include "storage/recent_blocks_layer.h"
#include "storage/reclaiming_layer.h"
#include "storage/shelf_layer.h"
#include "storage/sources.h"

namespace keel {

MemoryStats memory_stats(Context context) {
  const detail::OpScope scope("memory_stats");
  return detail::Storage::of(context).stats();
}

void release_cache(Context context) {
  const detail::OpScope scope("release_cache");
  detail::Storage::of(context).release_cache();
}

ShrinkHook on_out_of_memory(Context context, std::function<void()> shrink) {
  const detail::OpScope scope("on_out_of_memory");
  return detail::Storage::of(context).reclaiming().add_shrink_hook(std::move(shrink));
}

namespace detail {
namespace {

constinit std::array<std::atomic<Storage*>, 1 + 2 * kMaxDevices> storages{};
void (*finish_pending_frees)() = nullptr;

std::atomic<Storage*>& slot_of(Context context) {
  if (context.kind == Context::Kind::cpu) return storages[0];
  require_device_index(context.device);
  return storages[1 + 2 * context.device + (context.is_gpu() ? 1 : 0)];
}

}  // namespace

Storage& Storage::of(Context context) {
  std::atomic<Storage*>& slot = slot_of(context);
  if (Storage* storage = slot) return *storage;
  static std::mutex& mutex = leaf_mutex();
  const std::lock_guard lock(mutex);
  if (slot == nullptr) slot = new Storage(context.kind == Context::Kind::cpu ? cpu() : context);
  return *slot;
}

void Storage::set_pending_free_handler(void (*finish)()) { finish_pending_frees = finish; }

void Storage::before_fork() noexcept {
  for (const Storage* storage : storages) {
    if (storage != nullptr && storage->fork_private_ != nullptr) storage->fork_private_->before_fork();
    if (storage != nullptr && storage->shelves_ != nullptr) storage->shelves_->before_fork();
  }
}

void Storage::after_fork(bool in_child) noexcept {
  for (const Storage* storage : storages) {
    if (storage != nullptr && storage->fork_private_ != nullptr) storage->fork_private_->after_fork(in_child);
    if (storage != nullptr && storage->shelves_ != nullptr) storage->shelves_->after_fork();
  }
}

template <class Layer, class... Args>
Layer* Storage::stack(Args&&... args) {
  layers_.push_back(std::make_unique<Layer>(*layers_.back(), std::forward<Args>(args)...));
  return static_cast<Layer*>(layers_.back().get());
}

Storage::Storage(Context context) : context_(context) {
  const bool from_cuda = context.kind != Context::Kind::cpu;
  if (!from_cuda) {
    layers_.push_back(std::make_unique<HostSource>());
  } else if (context.is_gpu()) {
    layers_.push_back(std::make_unique<DeviceSource>(Gpu::at(context.device), abandoned_frees_));
  } else {
    layers_.push_back(std::make_unique<PinnedSource>(Gpu::at(context.device), abandoned_frees_));
  }
  reserved_ = stack<CountingLayer>();
  if (from_cuda) cache_ = stack<CachingLayer>();
  if (!from_cuda) recent_ = stack<RecentBlocksLayer>();
  reclaiming_ =
      stack<ReclaimingLayer>(ReclaimingLayer::Steps{[] { finish_pending_frees(); }, [this] { release_cache(); }});
  if (from_cuda) stack<GatedLayer>(context.device, abandoned_frees_);
  if (context.kind == Context::Kind::pinned) fork_private_ = stack<ForkPrivateLayer>();
  in_use_ = stack<CountingLayer>();
  if (context.kind != Context::Kind::pinned) {
    shelves_ = new ShelfLayer(*in_use_, context);
    layers_.emplace_back(shelves_);
  }
}

void* Storage::allocate(std::size_t bytes) {
  try {
    return layers_.back()->allocate(bytes);
  } catch (const OutOfMemory& error) {
    Failure failure = *error.failure();
    failure.what = cat("no room for ", bytes, " bytes on ", context_, ", where Keel has ", stats().bytes_in_use,
                       " in use: ", failure.what);
    throw_failure(share(std::move(failure)));
  }
}

void Storage::require_accessible() const {
  const Gate& gate = Gate::instance();
  if (context_.is_gpu()) gate.require_usable(context_.device);
  if (fork_private_ == nullptr) return;
  // Pinned memory outlives a lost device, but not CUDA itself.
  if (gate.unloading()) gate.require_usable(context_.device);
  if (fork_private_->still_shared()) {
    throw_failure(share({.kind = ErrorKind::out_of_memory,
                         .what = cat("the fork found no memory for this process's copy of ", context_),
                         .advice = "Hold less pinned memory while forking."}));
  }
}

void Storage::release_cache() {
  if (shelves_ != nullptr) shelves_->release();
  if (cache_ != nullptr) cache_->release();
  if (recent_ != nullptr) recent_->release();
}

MemoryStats Storage::stats() const {
  const ShelfLayer::Totals shelved = shelves_ != nullptr ? shelves_->totals() : ShelfLayer::Totals();
  const std::size_t held = in_use_->bytes();
  return {.bytes_in_use = held - std::min(held, shelved.bytes),
          .peak_bytes_in_use = in_use_->peak_bytes(),
          .bytes_reserved = reserved_->bytes(),
          .allocations = in_use_->allocations() + shelved.allocations,
          .system_allocations = reserved_->allocations(),
          .abandoned_frees = abandoned_frees_,
          .reclaims = reclaiming_->reclaims()};
}

Buffer::Buffer(Context context, std::size_t bytes) : storage_(Storage::of(context)), bytes_(bytes) {
  if (bytes > 0) {
    data_ = static_cast<std::byte*>(storage_.allocate(bytes));
  } else if (context.kind != Context::Kind::cpu) {
    Gpu::at(context.device).start();  // A bad device is an error whatever the size.
  }
}

Buffer::Buffer(Context context, std::byte* data, std::size_t bytes, std::shared_ptr<const void> owner)
    : storage_(Storage::of(context)), bytes_(bytes), data_(data), is_own_(false), owner_(std::move(owner)) {
  if (context.kind != Context::Kind::cpu) Gpu::at(context.device).start();
}

Buffer::~Buffer() {
  if (is_own_ && data_ != nullptr) storage_.deallocate(data_, bytes_);
}

}  // namespace detail
}  // namespace keel
