#include "engine/graph.h"

#include <algorithm>
#include <utility>

namespace keel::detail {
namespace {

void order(const TaskRef& first, const TaskRef& second) {
  if (first == nullptr || first == second || first->phase == Task::Phase::finished) return;
  const bool same_stream = first->op.device != kHost && first->op.device == second->op.device;
  if (same_stream && (first->phase == Task::Phase::issued || first->assured)) return;
  (same_stream ? first->after_issue : first->after_finish).push_back(second);
  ++second->blockers;
}

void add_reader(Var& var, const TaskRef& task) {
  // Pruning only when full keeps data that is never written again from collecting readers, at constant cost.
  if (var.readers.size() == var.readers.capacity()) {
    std::erase_if(var.readers, [](const TaskRef& reader) { return reader->phase == Task::Phase::finished; });
    var.readers.reserve(2 * var.readers.size());
  }
  var.readers.push_back(task);
}

void note_use(Var& var, Access access, const TaskRef& task) {
  if (access == Access::read) return add_reader(var, task);
  var.readers.clear();
  var.last_writer = task;
}

// Whether the data is sound, and all that must come before this use is already ahead of `task` on its stream.
bool is_assured(const Var& var, Access access, const Task& task) {
  const auto is_ahead = [&](const TaskRef& other) {
    return other == nullptr || other.get() == &task || other->phase == Task::Phase::finished ||
           (other->op.device == task.op.device && (other->assured || other->phase == Task::Phase::issued));
  };
  return !var.poison && is_ahead(var.last_writer) &&
         (access == Access::read || std::ranges::all_of(var.readers, is_ahead));
}

void mark_outputs(const Task& task) {
  for (const Use& use : task.op.uses) {
    const bool untouched = use.access == Access::read || (use.access == Access::amend && task.skipped);
    if (!untouched) use.var->poison = task.failure;
  }
}

}  // namespace

void Graph::add(const TaskRef& task) {
  task->sequence = added_++;
  task->place = unfinished_.insert(unfinished_.end(), task);
  task->failures_seen = failures_;
  task->assured = task->op.bundle && std::ranges::all_of(task->op.uses, [&](const Use& use) {
                    return is_assured(*use.var, use.access, *task);
                  });
  for (const Use& use : task->op.uses) {
    order(use.var->last_writer, task);
    if (use.access != Access::read) {
      for (const TaskRef& reader : use.var->readers) order(reader, task);
    }
    note_use(*use.var, use.access, task);
  }
  if (task->blockers == 0) on_ready_(task);
}

Task* Graph::open_bundle(int device) const {
  if (unfinished_.empty()) return nullptr;
  Task& newest = *unfinished_.back();
  return !newest.started && newest.op.bundle && newest.op.device == device ? &newest : nullptr;
}

bool Graph::fits(const Task& bundle, std::span<const UseView> uses) {
  bool shares_its_fate = bundle.assured;
  for (const auto& [var, access] : uses) {
    if (!is_assured(**var, access, bundle)) return false;
    shares_its_fate |= access != Access::overwrite && (*var)->last_writer.get() == &bundle;
  }
  return shares_its_fate;
}

void Graph::join(Task& bundle, std::span<const UseView> uses) {
  const TaskRef& task = *bundle.place;
  ++bundle.joined;
  for (const auto& [held, access] : uses) {
    Var& var = **held;
    const bool reads_again = access == Access::read && !var.readers.empty() && var.readers.back() == task;
    if (reads_again || var.last_writer == task) continue;
    bundle.op.uses.push_back({*held, access});
    note_use(var, access, task);
  }
}

FailureRef Graph::poisoned_input(const Task& task) const {
  if (is_untroubled(task)) return nullptr;
  for (const Use& use : task.op.uses) {
    if (use.access != Access::overwrite && use.var->poison) return use.var->poison;
  }
  return nullptr;
}

bool Graph::is_unhindered(const Operation& op) {
  const auto is_over = [](const TaskRef& task) { return task == nullptr || task->phase == Task::Phase::finished; };
  return std::all_of(op.uses.begin(), op.uses.end(), [&](const Use& use) {
    const Var& var = *use.var;
    return !var.poison && is_over(var.last_writer) &&
           (use.access == Access::read || std::all_of(var.readers.begin(), var.readers.end(), is_over));
  });
}

void Graph::note_done(const Operation& op) {
  for (const Use& use : op.uses) {
    if (use.access != Access::read) use.var->last_writer = nullptr;
  }
}

void Graph::issue(Task& task) {
  task.phase = Task::Phase::issued;
  if (task.failure) ++failures_;
  if (!is_untroubled(task)) mark_outputs(task);
  unblock(task.after_issue);
}

void Graph::fail(Task& task, const FailureRef& failure) {
  if (!task.failure) task.failure = failure;
  ++failures_;
  mark_outputs(task);
}

void Graph::finish(Task& task) {
  task.phase = Task::Phase::finished;
  unblock(task.after_finish);
  task.op.uses = {};  // Variables point back at their tasks.
  unfinished_.erase(task.place);
}

void Graph::abandon_all(const FailureRef& failure) {
  while (!unfinished_.empty()) {
    // Leaked on purpose: a thread that is gone may have been halfway through changing what the task holds.
    Task& task = **new TaskRef(unfinished_.front());
    fail(task, failure);
    task.after_finish.clear();
    finish(task);
  }
}

void Graph::unblock(std::vector<TaskRef>& successors) {
  for (const TaskRef& successor : std::exchange(successors, {})) {
    if (--successor->blockers == 0) on_ready_(successor);
  }
}

}  // namespace keel::detail
