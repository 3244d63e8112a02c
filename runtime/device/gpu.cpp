#include "device/gpu.h"

#include <cuda_runtime_api.h>

#include "device/failure.h"
#include "device/thread.h"

namespace keel {

DeviceMemory probe_device(int device) {
  const detail::OpScope scope("probe_device");
  detail::Gpu& gpu = detail::Gpu::at(device);
  DeviceMemory memory;
  gpu.with_current(
      [&] { gpu.call("cudaMemGetInfo", [&] { return cudaMemGetInfo(&memory.free_bytes, &memory.total_bytes); }); });
  return memory;
}

CUstream_st* device_stream(int device) {
  const detail::OpScope scope("device_stream");
  detail::Gpu& gpu = detail::Gpu::at(device);
  gpu.start();
  return gpu.stream();
}

namespace detail {
namespace {
void (*start_handler)() = nullptr;
thread_local const Gpu* adopted_by = nullptr;
}  // namespace

Gpu& Gpu::at(int device) {
  static auto& gpus = *[] {
    auto* all = new std::array<Gpu, kMaxDevices>;
    for (int index = 0; index < kMaxDevices; ++index) (*all)[index].index_ = index;
    return all;
  }();
  require_device_index(device);
  return gpus[device];
}

void Gpu::set_start_handler(void (*handler)()) { start_handler = handler; }

void Gpu::start() {
  Gate& gate = Gate::instance();
  if (gate.state(index_) == DeviceState::healthy) return;
  gate.require_usable(index_, "cudaSetDevice");
  gate.note_use(index_);

  const std::lock_guard lock(start_mutex_);
  if (gate.state(index_) == DeviceState::healthy) return;
  int count = 0;
  gate.call(index_, "cudaGetDeviceCount", Stage::start_cuda, [&] { return cudaGetDeviceCount(&count); });
  if (index_ >= count) throw_invalid_device(index_, cat("CUDA shows ", count, count == 1 ? " GPU" : " GPUs"));
  run_as_current(Stage::start_device, [&] {
    if (mark_ == nullptr) {
      gate.call(index_, "cudaEventCreateWithFlags", Stage::start_device,
                [&] { return cudaEventCreateWithFlags(&mark_, cudaEventDisableTiming); });
    }
    gate.call(index_, "cudaStreamCreateWithFlags", Stage::start_device,
              [&] { return cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking); });
  });
  start_handler();
  gate.mark_healthy(index_);
}

void Gpu::with_current(const std::function<void()>& action) {
  start();
  if (adopted_by == this) return action();
  run_as_current(Stage::work, action);
}

void Gpu::adopt_thread() {
  start();
  if (adopted_by == this) return;
  make_current(Stage::work);
  adopted_by = this;
}

void Gpu::synchronize() const {
  Gate::instance().call(index_, "cudaStreamSynchronize", Stage::wait, [&] { return cudaStreamSynchronize(stream_); });
}

void Gpu::advance() const {
  Gate& gate = Gate::instance();
  gate.call(index_, "cudaEventSynchronize", Stage::wait, [&] { return cudaEventSynchronize(mark_); });
  gate.call(index_, "cudaEventRecord", Stage::wait, [&] { return cudaEventRecord(mark_, stream_); });
}

void Gpu::make_current(Stage stage) const {
  Gate::instance().call(index_, "cudaSetDevice", stage, [&] { return cudaSetDevice(index_); });
}

void Gpu::run_as_current(Stage stage, const std::function<void()>& action) const {
  const auto run = [&] {
    make_current(stage);
    action();
  };
  int current = 0;
  Gate::instance().call(index_, "cudaGetDevice", stage, [&] { return cudaGetDevice(&current); });
  if (current == index_) return run();

  const char* op = OpScope::current();
  FailureRef failure;
  start_thread(cat("keel-call", index_), [&] {
    const OpScope scope(op);
    failure = failure_of(run);
  }).join();
  if (failure) throw_failure(failure);
}

}  // namespace detail
}  // namespace keel
