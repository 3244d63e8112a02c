#pragma once

#include <array>
#include <atomic>
#include <utility>

#include "device/failure.h"
#include "engine/engine.h"

namespace keel::test {

/// Streams that do their work at the last possible moment, which exposes any wait that the engine leaves out.
class LazyStreams final : public detail::Streams {
 public:
  static constexpr int kDevices = 2;

  /// Queues `work` on a stream from acquire, or does it now if there is none.
  static void launch(CUstream_st* stream, std::function<void()> work) {
    if (stream == nullptr) return work();
    reinterpret_cast<Queue*>(stream)->push_back(std::move(work));
  }

  CUstream_st* acquire(int device) override { return reinterpret_cast<CUstream_st*>(&queues_[device]); }

  void synchronize(int device) override {
    ++waits;
    run_first(device, queues_[device].size());
  }

  void advance(int device) override {
    run_first(device, marks_[device]);
    marks_[device] = queues_[device].size();
  }

  std::atomic<int> waits = 0;
  std::atomic<int> broken_device = detail::kHost;

 private:
  using Queue = std::vector<std::function<void()>>;

  void run_first(int device, std::size_t count) {
    Queue& queue = queues_[device];
    marks_[device] = 0;
    if (device == broken_device) {
      queue.clear();
      detail::throw_failure(detail::share({.kind = ErrorKind::device_lost}));
    }
    for (std::size_t index = 0; index < count; ++index) queue[index]();
    queue.erase(queue.begin(), queue.begin() + static_cast<std::ptrdiff_t>(count));
  }

  std::array<std::size_t, kDevices> marks_{};
  std::array<Queue, kDevices> queues_;
};

/// Adds `op` to the open bundle and returns true, or opens one with it.
inline bool push_bundled(detail::Engine& engine, detail::Operation op) {
  struct Bodies : detail::Bundle {
    std::vector<std::function<void(CUstream_st*)>> all;
  };
  std::vector<detail::UseView> uses;
  uses.reserve(op.uses.size());
  for (const detail::Use& use : op.uses) uses.push_back({&use.var, use.access});
  const auto add = [body = op.run](detail::Bundle& open) {
    static_cast<Bodies&>(open).all.push_back(body);
    return true;
  };
  if (engine.join(op.device, uses, add)) return true;
  const auto bodies = std::make_shared<Bodies>();
  add(*bodies);
  op.bundle = bodies;
  op.run = [bodies](CUstream_st* stream) {
    for (const auto& body : bodies->all) body(stream);
  };
  engine.push(std::move(op));
  return false;
}

}  // namespace keel::test
