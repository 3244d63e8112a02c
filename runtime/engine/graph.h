#pragma once

#include <cstdint>
#include <list>
#include <span>

#include "engine/operation.h"

namespace keel::detail {

/// An operation in the graph. It is *issued* once it has run, which on a device only queues its work, and *finished*
/// once that work is done.
struct Task {
  enum class Phase : std::uint8_t { waiting, issued, finished };

  Operation op;
  Phase phase = Phase::waiting;
  bool started = false;
  bool skipped = false;  ///< Its body never ran, because of another task's failure.
  bool awaited = false;
  bool run_by_caller = false;
  /// A bundle that is ready from the start, with data that only a failed launch or device can spoil.
  bool assured = false;
  int joined = 0;                   ///< How many operations were added to its bundle.
  std::uint64_t failures_seen = 0;  ///< The graph's count when it was added.
  FailureRef failure;
  std::uint64_t sequence = 0;
  int blockers = 0;
  std::vector<TaskRef> after_issue;   ///< Successors on the same device: its stream keeps them in order.
  std::vector<TaskRef> after_finish;  ///< All others.
  std::list<TaskRef>::iterator place;
};

/// Decides when each task may run and where poison goes. It runs nothing itself, and is not thread-safe.
/// A device's tasks must be issued in the order in which they became ready, and finished in that order.
class Graph {
 public:
  /// `on_ready` gets each task exactly once, as soon as it may run.
  explicit Graph(std::function<void(const TaskRef&)> on_ready) : on_ready_(std::move(on_ready)) {}

  void add(const TaskRef& task);

  /// The newest task, if it is a bundle on this device that has not started.
  [[nodiscard]] Task* open_bundle(int device) const;
  /// Whether an operation with these uses needs nothing more before it runs in the open bundle, and is poisoned by
  /// whatever poisons the bundle's inputs.
  static bool fits(const Task& bundle, std::span<const UseView> uses);
  static void join(Task& bundle, std::span<const UseView> uses);

  /// The poison on any data that a ready task needs, or null.
  [[nodiscard]] FailureRef poisoned_input(const Task& task) const;

  /// Whether the operation could run now, ahead of every unfinished task, on sound data.
  static bool is_unhindered(const Operation& op);
  /// Notes that such an operation has run, without ever being a task.
  static void note_done(const Operation& op);

  /// Set the task's failure first.
  void issue(Task& task);
  /// Poisons the outputs after the fact. A task keeps its first failure.
  void fail(Task& task, const FailureRef& failure);
  void finish(Task& task);

  /// Finishes every task with `failure`, running none.
  void abandon_all(const FailureRef& failure);

  [[nodiscard]] std::size_t unfinished() const { return unfinished_.size(); }
  /// How many tasks were ever added, which is the next one's sequence number.
  [[nodiscard]] std::uint64_t added() const { return added_; }
  [[nodiscard]] bool finished_before(std::uint64_t sequence) const {
    return unfinished_.empty() || unfinished_.front()->sequence >= sequence;
  }

 private:
  // Such a task has no poison to find or to cure, which spares the worker a look at data in its producer's cache.
  [[nodiscard]] bool is_untroubled(const Task& task) const { return task.assured && task.failures_seen == failures_; }
  void unblock(std::vector<TaskRef>& successors);

  std::function<void(const TaskRef&)> on_ready_;
  std::list<TaskRef> unfinished_;  // Oldest first.
  std::uint64_t added_ = 0;
  std::uint64_t failures_ = 0;
};

}  // namespace keel::detail
