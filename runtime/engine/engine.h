#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>

#include "engine/graph.h"

namespace keel::detail {

/// The devices' streams, as the engine needs them. Each device's calls come from its one worker. All may throw.
class Streams {
 public:
  virtual ~Streams() = default;
  virtual CUstream_st* acquire(int device) = 0;
  virtual void synchronize(int device) = 0;
  /// Waits for the work that was queued before the last call of this, and marks the stream's present end.
  virtual void advance(int device) = 0;
};

/// Runs operations on worker threads, with the results that running them one by one in push order would give.
/// Workers start on demand: several for the host, one for each device. Thread-safe.
class Engine {
 public:
  using Clock = std::chrono::steady_clock;

  /// The engine behind all arrays. Never destroyed, so CPU work goes on during exit.
  static Engine& instance();

  Engine(Streams& streams, int host_workers);
  /// Finishes all work first.
  ~Engine();

  /// Waits only while a fork is under way or the queue is very long, and never inside an operation.
  /// Returns null if the operation is already done.
  TaskRef push(Operation op);

  /// Makes an operation part of the bundle that was pushed last, if that gives the results that a push would, and if
  /// `add` takes it. `add` runs under the engine's lock. A launch that fails, fails the whole bundle.
  bool join(int device, std::span<const UseView> uses, const std::function<bool(Bundle&)>& add);

  /// These throw the failure that they waited for, or what check_interrupt throws. Inside an operation they throw
  /// InvalidArgument, and do nothing, since the worker might be waiting for itself.
  /// However push_and_wait ends, the operation is not running and never will be.
  void push_and_wait(Operation op);
  void wait(const Var& var);
  void wait(const TaskRef& task);
  /// Waits only until the last write is on its stream. By then all but a device's own failures are known.
  void wait_until_issued(const Var& var);
  void wait_all();

  /// Whether this is one of any engine's own threads.
  static bool on_worker_thread();
  [[nodiscard]] bool inside_operation() const { return working_for == this; }

  /// Waits for the operations pushed so far, or until the deadline, and reports no failure.
  /// Inside an operation it returns at once.
  void drain(Clock::time_point deadline = Clock::time_point::max());

  /// Holds back other threads' pushes and finishes all work, so that the child inherits whole arrays. It gives up
  /// when nothing finishes for as long as `patience`; the child then finds the rest failed. Repeating it
  /// before the same fork does nothing.
  void quiesce_for_fork(Clock::duration patience);
  /// Quiesces, and locks the engine until after_fork.
  void before_fork(Clock::duration patience);
  void after_fork(bool in_child);

 private:
  using Lock = std::unique_lock<std::mutex>;

  // The host, or one device.
  struct Lane {
    std::deque<TaskRef> ready;
    std::condition_variable wake;
    int workers = 0;
    std::size_t idle = 0;
    std::size_t unissued_bytes = 0;
    std::size_t unissued_joins = 0;
    // What issued bundles held. The next producer frees it, which is several times quicker than on another core.
    std::vector<Operation> spent;
    alignas(64) std::atomic<bool> has_news = false;  // Lets a lingering worker look for work without the lock.
  };

  // The tasks that a worker has issued and not finished.
  struct Batch {
    std::vector<TaskRef> tasks;
    std::size_t marked = 0;  // How many came before the last Streams::advance.
    bool used_stream = false;
  };

  static thread_local const Engine* working_for;

  static void acquire(Lock& lock);

  void start_worker(int device, Lane& lane);
  void schedule(const TaskRef& task);
  void run_here(Task& task, Lock& lock);
  void work(int device, Lane& lane);
  bool has_more(Lane& lane, const Batch& batch, Lock& lock) const;
  void let_bundle_fill(int device, Lane& lane, Lock& lock) const;
  static void await_news(Lane& lane, Clock::time_point give_up, Lock& lock);
  bool run(Task& task, Lock& lock);
  void settle(int device, Lane& lane, Batch& batch, std::size_t count, Lock& lock);
  void hurry_workers();

  void require_outside_operation() const;
  template <class Condition>
  void block(Lock& lock, int& count, const Condition& is_met);
  void wait_for(Task& task, Lock& lock);
  void report_poison(const Var& var, const Task& writer);
  void remember(const FailureRef& failure);
  [[noreturn]] void report(FailureRef failure);

  Streams& streams_;
  const int host_workers_;

  std::mutex mutex_;  // Guards all below, and every Var and Task.
  std::condition_variable progress_;
  Graph graph_;
  std::map<int, Lane> lanes_;
  std::vector<FailureRef> unreported_;  // One for each first cause, oldest first.
  int awaiting_finish_ = 0;
  int awaiting_issue_ = 0;
  int forks_waiting_ = 0;
  unsigned generation_ = 0;  // Changes in a forked child.
  int threads_ = 0;
  bool stopping_ = false;
};

}  // namespace keel::detail
