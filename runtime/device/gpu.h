#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "device/gate.h"

namespace keel::detail {

/// One GPU and the single stream that takes all of Keel's work on it. Thread-safe.
class Gpu {
 public:
  /// Throws InvalidDevice for an impossible index. Makes no CUDA call. The object is never destroyed.
  static Gpu& at(int device);

  /// `handler` runs whenever a device has started, which is after CUDA has registered its own fork and exit handlers.
  /// Set it while the library loads.
  static void set_start_handler(void (*handler)());

  [[nodiscard]] int index() const { return index_; }

  /// Starts CUDA and the device, unless that is done. Throws if the device has failed.
  void start();

  /// Starts the device and runs `action` with it current. The calling thread's current device never changes: if it
  /// is another one, `action` runs on a thread of its own, as switching back could create a context there.
  void with_current(const std::function<void()>& action);

  /// Starts the device and makes it current for good. Only for a thread that Keel owns.
  void adopt_thread();

  /// The rest need the device started and current.
  template <class Call>
  void call(const char* name, const Call& cuda_call) const {
    Gate::instance().call(index_, name, Stage::work, cuda_call);
  }
  [[nodiscard]] cudaStream_t stream() const { return stream_; }
  void synchronize() const;
  /// Waits for the work that was queued before the last call of this, and marks the stream's present end.
  void advance() const;

 private:
  void make_current(Stage stage) const;
  void run_as_current(Stage stage, const std::function<void()>& action) const;

  int index_ = 0;
  std::mutex start_mutex_;  // A child may inherit it locked, but then the gate stops every caller before it.
  cudaStream_t stream_ = nullptr;
  cudaEvent_t mark_ = nullptr;
};

}  // namespace keel::detail
