#include "engine/lifecycle.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "device/gpu.h"
#include "engine/engine.h"
#include "storage/storage.h"

namespace keel::detail {
namespace {

using namespace std::chrono_literals;

constexpr auto kForkPatience = 10s;
constexpr auto kExitWorkLimit = 2s;
constexpr auto kExitCallLimit = 1s;
constexpr int kMaxHostWorkers = 8;

class CudaStreams final : public Streams {
 public:
  cudaStream_t acquire(int device) override {
    Gpu& gpu = Gpu::at(device);
    gpu.adopt_thread();
    return gpu.stream();
  }
  void synchronize(int device) override { Gpu::at(device).synchronize(); }
  void advance(int device) override { Gpu::at(device).advance(); }
};

int host_worker_limit() {
  cpu_set_t cpus;
  const int count = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : kMaxHostWorkers;
  return std::clamp(count, 2, kMaxHostWorkers);
}

// The exit handlers run several times, and share one allowance.
Engine::Clock::time_point exit_deadline() {
  static const auto deadline = Engine::Clock::now() + kExitWorkLimit;
  return deadline;
}

void finish_work_at_exit() { Engine::instance().drain(exit_deadline()); }

void leave_cuda_at_exit() {
  finish_work_at_exit();
  Gate::instance().close_for_exit(exit_deadline() + kExitCallLimit);
}

void before_fork() {
  Engine::instance().before_fork(kForkPatience);
  lock_for_fork();
  Storage::before_fork();
}

template <bool InChild>
void after_fork() {
  if (InChild) Gate::instance().after_fork_in_child();
  Storage::after_fork(InChild);
  unlock_after_fork(InChild);
  Engine::instance().after_fork(InChild);
}

// The handlers registered last run first. Queued work must finish before CUDA's handlers lock it up for a fork or
// shut it down at exit.
void get_ahead_of_cuda() {
  finish_work_before_newer_fork_handlers();
  std::atexit(leave_cuda_at_exit);
}

// Starts no thread and makes no CUDA call. The singletons are made now, because a fork in the middle of a static's
// initialisation would leave the child waiting for it for ever.
[[gnu::constructor]] void on_load() {
  Gate::instance();
  Gpu::at(0);
  Storage::of(cpu());
  Engine::instance();
  Gpu::set_start_handler(get_ahead_of_cuda);
  Storage::set_pending_free_handler([] { Engine::instance().drain(); });
  pthread_atfork(before_fork, after_fork<false>, after_fork<true>);
  std::atexit(finish_work_at_exit);
}

}  // namespace

void finish_work_before_statics_die() {
  static constinit std::atomic<bool> registered = false;
  if (!registered && !registered.exchange(true)) std::atexit(finish_work_at_exit);
}

// Exit destroys the calling thread's own objects before any static one.
void finish_work_before_libraries_die() {
  struct Finisher {
    bool on_main_thread = gettid() == getpid();
    ~Finisher() {
      if (on_main_thread) finish_work_at_exit();
    }
  };
  [[maybe_unused]] thread_local const Finisher finisher;
}

void finish_work_before_newer_fork_handlers() {
  pthread_atfork([] { Engine::instance().quiesce_for_fork(kForkPatience); }, nullptr, nullptr);
}

Engine& Engine::instance() {
  static Engine& engine = *new Engine(*new CudaStreams, host_worker_limit());
  return engine;
}

}  // namespace keel::detail
