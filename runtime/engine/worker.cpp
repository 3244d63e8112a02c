// The engine's threads: how they take tasks, batch them on a stream, and finish them.
#include <algorithm>
#include <utility>

#include "device/failure.h"
#include "device/thread.h"
#include "engine/engine.h"

namespace keel::detail {
namespace {

constexpr std::size_t kLongestBatch = 2048;
constexpr std::size_t kLongestAwaitedBatch = 256;  // Bounds how long a waiter on a busy device is kept.
constexpr auto kLinger = std::chrono::microseconds(50);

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
    } while (device != kHost && has_more(lane, batch, lock));
    settle(lane, batch, lock);
    ++lane.idle;  // Before the successors are scheduled, so that a chain starts no more workers.
    for (const TaskRef& task : batch.tasks) graph_.finish(*task);
    batch.tasks.clear();
    batch.used_stream = false;
    progress_.notify_all();
  }
  --threads_;
  progress_.notify_all();
}

// Waiting for the stream leaves the device idle afterwards, so while nobody needs the results the worker lingers for
// the next task.
bool Engine::has_more(Lane& lane, const Batch& batch, Lock& lock) const {
  const std::vector<TaskRef>& tasks = batch.tasks;
  if (tasks.size() == kLongestBatch) return false;
  if (tasks.size() % kLongestAwaitedBatch == 0 && std::any_of(tasks.begin(), tasks.end(), is_awaited)) return false;
  if (!lane.ready.empty()) return true;
  const auto give_up = Clock::now() + kLinger;
  while (lane.ready.empty() && awaiting_finish_ == 0 && !is_awaited(tasks.back()) && Clock::now() < give_up) {
    await_news(lane, give_up, lock);
  }
  return !lane.ready.empty();
}

// The next push or wait ends this early.
void Engine::let_bundle_fill(int device, Lane& lane, Lock& lock) const {
  if (lane.ready.front().get() != graph_.open_bundle(device) || awaiting_finish_ + awaiting_issue_ > 0) return;
  await_news(lane, Clock::now() + kLinger, lock);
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

// One wait covers the whole batch. If it fails, no result in the batch can be trusted.
void Engine::settle(Lane& lane, const Batch& batch, Lock& lock) {
  const Operation& last = batch.tasks.back()->op;
  if (last.device == kHost && last.borrowed.empty()) return;
  FailureRef failure;
  if (awaiting_issue_ > 0) progress_.notify_all();
  std::vector<Operation> spent = std::exchange(lane.spent, {});
  lock.unlock();
  spent.clear();
  if (batch.used_stream) {
    const OpScope scope(last.name);
    failure = failure_of([&] { streams_.synchronize(last.device); });
  }
  for (const TaskRef& task : batch.tasks) task->op.borrowed = {};
  acquire(lock);
  if (!failure) return;
  remember(failure);
  for (const TaskRef& task : batch.tasks) graph_.fail(*task, failure);
}

}  // namespace keel::detail
