#include "engine/engine.h"

#include <algorithm>
#include <new>
#include <utility>

#include "device/failure.h"
#include "engine/interrupt.h"

namespace keel::detail {
namespace {

constexpr std::size_t kMaxUnfinished = 4096;  // These two bound the memory that a fast producer can tie up.
constexpr std::size_t kMaxUnissuedBytes = 1 << 30;
// Results that are allocated far ahead cannot reuse blocks, and fresh pages cost more than most operations.
constexpr std::size_t kMaxUnissuedHostBytes = 64 << 20;
constexpr std::size_t kMaxUnreported = 64;

thread_local const Engine* forking = nullptr;

auto has_cause_of(const FailureRef& failure) {
  return [cause = &failure->first_cause()](const FailureRef& other) { return &other->first_cause() == cause; };
}

}  // namespace

thread_local const Engine* Engine::working_for = nullptr;

Engine::Engine(Streams& streams, int host_workers)
    : streams_(streams), host_workers_(host_workers), graph_([this](const TaskRef& task) { schedule(task); }) {}

Engine::~Engine() {
  Lock lock(mutex_);
  progress_.wait(lock, [&] { return graph_.unfinished() == 0; });
  stopping_ = true;
  for (auto& [device, lane] : lanes_) lane.wake.notify_all();
  progress_.wait(lock, [&] { return threads_ == 0; });
}

// The lock is held only for moments, and sleeping on it would cost more than a whole small operation.
void Engine::acquire(Lock& lock) {
  for (int attempt = 0; attempt < 64; ++attempt) {
    if (lock.try_lock()) return;
    for (int pause = 0; pause < 4; ++pause) __builtin_ia32_pause();
  }
  lock.lock();
}

// `count` tells the workers what somebody is waiting for. If the wait is interrupted, the lock is left open.
template <class Condition>
void Engine::block(Lock& lock, int& count, const Condition& is_met) {
  while (!is_met()) {
    ++count;
    hurry_workers();
    const bool met = progress_.wait_for(lock, kInterruptPeriod, is_met);
    --count;
    if (met) return;
    lock.unlock();
    check_interrupt();
    lock.lock();
  }
}

TaskRef Engine::push(Operation op) {
  std::vector<Operation> spent;  // Freed once the lock is open.
  Lock lock(mutex_, std::defer_lock);
  if (op.small && op.device == kHost) {
    acquire(lock);
    if (Graph::is_unhindered(op) && !failure_of([&] { op.run(nullptr); })) {
      Graph::note_done(op);
      return nullptr;
    }
    lock.unlock();
  }
  auto task = std::make_shared<Task>();
  task->op = std::move(op);
  acquire(lock);
  Lane& lane = lanes_[task->op.device];
  if (working_for != this && forking != this) {
    const std::size_t most_bytes = task->op.device == kHost ? kMaxUnissuedHostBytes : kMaxUnissuedBytes;
    block(lock, awaiting_issue_, [&] {
      return forks_waiting_ == 0 && graph_.unfinished() + lane.unissued_joins < kMaxUnfinished &&
             (task->op.bytes == 0 || lane.unissued_bytes <= most_bytes);
    });
  }
  // The first worker starts here, where a refusal can still reach the caller.
  task->run_by_caller = task->op.brief && Graph::is_unhindered(task->op);
  if (lane.workers == 0 && !task->run_by_caller) start_worker(task->op.device, lane);
  graph_.add(task);
  if (task->op.device == kHost && task->blockers > 0) hurry_workers();
  if (task->run_by_caller) {
    run_here(*task, lock);
  } else {
    lane.unissued_bytes += task->op.bytes;
  }
  spent.swap(lane.spent);
  return task;
}

bool Engine::join(int device, std::span<const UseView> uses, const std::function<bool(Bundle&)>& add) {
  Lock lock(mutex_, std::defer_lock);
  acquire(lock);
  Task* open = graph_.open_bundle(device);
  if (open == nullptr || forks_waiting_ > 0 || !Graph::fits(*open, uses) || !add(*open->op.bundle)) return false;
  Graph::join(*open, uses);
  ++lanes_[device].unissued_joins;
  return true;
}

void Engine::push_and_wait(Operation op) {
  require_outside_operation();
  const TaskRef task = push(std::move(op));
  if (task == nullptr) return;
  Lock lock(mutex_);
  try {
    wait_for(*task, lock);
  } catch (...) {
    if (!lock.owns_lock()) lock.lock();
    if (!task->started) task->failure = share({.what = "it was interrupted"});
    progress_.wait(lock, [&] { return !task->started || task->phase == Task::Phase::finished; });
    throw;
  }
  if (task->failure) report(task->failure);
}

void Engine::wait(const Var& var) {
  require_outside_operation();
  Lock lock(mutex_);
  const TaskRef writer = var.last_writer;
  if (writer == nullptr) return;
  wait_for(*writer, lock);
  report_poison(var, *writer);
}

void Engine::wait(const TaskRef& task) {
  require_outside_operation();
  Lock lock(mutex_);
  if (task == nullptr) return;
  wait_for(*task, lock);
  if (task->failure) report(task->failure);
}

void Engine::wait_until_issued(const Var& var) {
  require_outside_operation();
  Lock lock(mutex_);
  const TaskRef writer = var.last_writer;
  if (writer == nullptr) return;
  block(lock, awaiting_issue_, [&] { return writer->phase != Task::Phase::waiting; });
  report_poison(var, *writer);
}

void Engine::wait_all() {
  require_outside_operation();
  Lock lock(mutex_);
  block(lock, awaiting_finish_, [&, end = graph_.added()] { return graph_.finished_before(end); });
  if (!unreported_.empty()) report(unreported_.front());
}

void Engine::drain(Clock::time_point deadline) {
  if (working_for == this) return;
  Lock lock(mutex_);
  ++awaiting_finish_;
  hurry_workers();
  progress_.wait_until(lock, deadline, [&, end = graph_.added()] { return graph_.finished_before(end); });
  --awaiting_finish_;
}

void Engine::require_outside_operation() const {
  if (working_for == this) throw_invalid_argument("an operation cannot wait; list what it needs as its inputs");
}

void Engine::wait_for(Task& task, Lock& lock) {
  task.awaited = true;
  block(lock, awaiting_finish_, [&] { return task.phase == Task::Phase::finished; });
}

// A skipped writer may have left the data sound, which then shows as no poison.
void Engine::report_poison(const Var& var, const Task& writer) {
  const FailureRef& failure = writer.skipped && var.last_writer.get() == &writer ? var.poison : writer.failure;
  if (failure) report(failure);
}

void Engine::remember(const FailureRef& failure) {
  const bool known = std::any_of(unreported_.begin(), unreported_.end(), has_cause_of(failure));
  if (!known && unreported_.size() < kMaxUnreported) unreported_.push_back(failure);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the argument may be an element that is erased here.
void Engine::report(FailureRef failure) {
  std::erase_if(unreported_, has_cause_of(failure));
  throw_failure(failure);
}

void Engine::quiesce_for_fork(Clock::duration patience) {
  if (std::exchange(forking, this) == this) return;
  Lock lock(mutex_);
  ++forks_waiting_;
  while (working_for != this && graph_.unfinished() > 0) {
    if (progress_.wait_for(lock, patience) == std::cv_status::timeout) break;
  }
}

void Engine::before_fork(Clock::duration patience) {
  quiesce_for_fork(patience);
  mutex_.lock();
}

void Engine::after_fork(bool in_child) {
  const Lock lock(mutex_, std::adopt_lock);
  forking = nullptr;
  if (!in_child) {
    --forks_waiting_;
    progress_.notify_all();
    return;
  }
  // The condition variables still count waiters that no longer exist, and destroying one would wait for them.
  new (&progress_) std::condition_variable;
  for (auto& [device, lane] : lanes_) {
    new (&lane.wake) std::condition_variable;
    lane.ready.clear();
    lane.workers = 0;
    lane.idle = 0;
    lane.unissued_bytes = 0;
    lane.unissued_joins = 0;
  }
  awaiting_finish_ = 0;
  awaiting_issue_ = 0;
  forks_waiting_ = 0;
  threads_ = 0;
  ++generation_;
  working_for = nullptr;
  unreported_.clear();  // They are the parent's to report.
  if (graph_.unfinished() > 0) {
    graph_.abandon_all(share({.op = "fork",
                              .what = "the operation that writes this array was unfinished when the process forked",
                              .advice = "Wait for it before forking, or overwrite the array."}));
  }
}

}  // namespace keel::detail
