// The engine's threads: how they take tasks, batch them on a stream, and finish them.
#include <algorithm>
#include <utility>

#include "device/failure.h"
#include "device/thread.h"
#include "engine/engine.h"

namespace keel::detail {
namespace {

// A busy device's tasks are finished this many at a time, while as many more keep it busy.
constexpr std::size_t kTasksPerMark = 256;
constexpr auto kSpin = std::chrono::microseconds(50);
constexpr auto kLinger = std::chrono::milliseconds(2);

thread_local bool is_worker = false;

bool is_awaited(const TaskRef& task) { return task->awaited || !task->after_finish.empty(); }

}  // namespace

bool Engine::on_worker_thread() { return is_worker; }

void Engine::start_worker(int device, Lane& lane) {
  const std::string name = device == kHost ? cat("keel-cpu", lane.workers) : cat("keel-gpu", device);
  start_thread(name, [this, device, &lane] { work(device, lane); }).detach();
  ++lane.workers;
  ++lane.idle;
  ++threads_;
}

void Engine::schedule(const TaskRef& task) {
  if (task->run_by_caller) return;
  Lane& lane = lanes_[task->op.device];
  lane.ready.push_back(task);
  if (task->op.device == kHost && lane.ready.size() > lane.idle && lane.workers < host_workers_) {
    failure_of([&] { start_worker(kHost, lane); });  // If the system refuses, the present workers will do.
  }
  lane.has_news.store(true, std::memory_order_relaxed);
  lane.wake.notify_one();
}

void Engine::run_here(Task& task, Lock& lock) {
  const Engine* outer = std::exchange(working_for, this);
  run(task, lock);
  working_for = outer;
  graph_.issue(task);
  graph_.finish(task);
  progress_.notify_all();
}

void Engine::work(int device, Lane& lane) {
  is_worker = true;
  working_for = this;
  Batch batch;
  Lock lock(mutex_);
  const unsigned generation = generation_;
  for (;;) {
    lane.wake.wait(lock, [&] { return stopping_ || !lane.ready.empty(); });
    if (stopping_) break;
    --lane.idle;
    do {
      let_bundle_fill(device, lane, lock);
      Task& task = *batch.tasks.emplace_back(std::move(lane.ready.front()));
      lane.ready.pop_front();
      batch.used_stream |= run(task, lock) && device != kHost;
      if (generation != generation_) return;  // The operation forked, and this is the child.
      graph_.issue(task);
      lane.unissued_bytes -= task.op.bytes;
      lane.unissued_joins -= task.joined;
      if (task.op.bundle) {
        lane.spent.push_back({.uses = std::move(task.op.uses),
                              .run = std::exchange(task.op.run, nullptr),
                              .bundle = std::move(task.op.bundle)});
      }
      if (awaiting_issue_ > 0 && (task.op.bytes > 0 || lane.ready.empty())) progress_.notify_all();
      if (batch.tasks.size() == batch.marked + kTasksPerMark) settle(device, lane, batch, batch.marked, lock);
    } while (device != kHost && has_more(lane, batch, lock));
    ++lane.idle;  // Before the successors are scheduled, so that a chain starts no more workers.
    settle(device, lane, batch, batch.tasks.size(), lock);
  }
  --threads_;
  progress_.notify_all();
}

// Waiting for the stream leaves the device idle afterwards, so while nobody needs the results the worker lingers for
// the next task.
bool Engine::has_more(Lane& lane, const Batch& batch, Lock& lock) const {
  if (batch.tasks.empty()) return false;
  const auto must_go_on = [&] { return !lane.ready.empty() || awaiting_finish_ > 0 || stopping_; };
  if (!must_go_on() && !is_awaited(batch.tasks.back())) await_news(lane, Clock::now() + kSpin, lock);
  lane.wake.wait_for(lock, kLinger, [&] { return must_go_on() || std::ranges::any_of(batch.tasks, is_awaited); });
  return !lane.ready.empty();
}

void Engine::hurry_workers() {
  for (auto& [device, lane] : lanes_) {
    lane.has_news = true;
    if (device != kHost && lane.idle == 0) lane.wake.notify_one();
  }
}

// The next push or wait ends this early.
void Engine::let_bundle_fill(int device, Lane& lane, Lock& lock) const {
  if (lane.ready.front().get() != graph_.open_bundle(device) || awaiting_finish_ + awaiting_issue_ > 0) return;
  await_news(lane, Clock::now() + kSpin, lock);
}

void Engine::await_news(Lane& lane, Clock::time_point give_up, Lock& lock) {
  lane.has_news = false;
  lock.unlock();
  while (!lane.has_news && Clock::now() < give_up) __builtin_ia32_pause();
  acquire(lock);
}

// Returns whether the operation's body began. A task that has failed already was cancelled.
bool Engine::run(Task& task, Lock& lock) {
  task.started = true;
  FailureRef failure = task.failure ? task.failure : graph_.poisoned_input(task);
  const bool inherited = failure != nullptr;
  bool began = false;
  lock.unlock();
  if (!inherited) {
    const OpScope scope(task.op.name);
    failure = failure_of([&] {
      CUstream_st* stream = task.op.device == kHost ? nullptr : streams_.acquire(task.op.device);
      began = true;
      task.op.run(stream);
    });
  }
  if (!task.op.bundle) task.op.run = nullptr;
  acquire(lock);
  task.failure = failure;
  task.skipped = inherited;
  if (failure && !inherited) remember(failure);
  return began;
}

// Finishes the first `count` tasks, which are all of them or those before the mark. If the wait fails, no result in the
// batch can be trusted, and it finishes all.
void Engine::settle(int device, Lane& lane, Batch& batch, std::size_t count, Lock& lock) {
  std::vector<TaskRef>& tasks = batch.tasks;
  FailureRef failure;
  if (!tasks.empty() && (device != kHost || !tasks.back()->op.borrowed.empty())) {
    if (awaiting_issue_ > 0) progress_.notify_all();
    std::vector<Operation> spent = std::exchange(lane.spent, {});
    lock.unlock();
    spent.clear();
    if (batch.used_stream) {
      const OpScope scope(tasks.back()->op.name);
      failure = failure_of([&] { count < tasks.size() ? streams_.advance(device) : streams_.synchronize(device); });
    }
    if (failure || !batch.used_stream) count = tasks.size();
    for (const TaskRef& task : std::span(tasks).first(count)) task->op.borrowed = {};
    acquire(lock);
  }
  if (failure) {
    remember(failure);
    for (const TaskRef& task : tasks) graph_.fail(*task, failure);
  }
  for (const TaskRef& task : std::span(tasks).first(count)) graph_.finish(*task);
  tasks.erase(tasks.begin(), tasks.begin() + static_cast<std::ptrdiff_t>(count));
  batch.marked = tasks.size();
  batch.used_stream &= !tasks.empty();
  progress_.notify_all();
}

}  // namespace keel::detail
