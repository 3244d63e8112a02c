#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "keel/error.h"

struct CUstream_st;

namespace keel::detail {

struct Task;
using TaskRef = std::shared_ptr<Task>;

/// Stands for one piece of data. Its fields belong to the one engine that it is used with.
struct Var {
  TaskRef last_writer;
  std::vector<TaskRef> readers;  ///< Since the last writer.
  FailureRef poison;
};
using VarRef = std::shared_ptr<Var>;

enum class Access : std::uint8_t {
  read,       ///< Needs sound data.
  update,     ///< Needs sound data, and changes some of it.
  amend,      ///< The same, but an operation that is skipped leaves it sound.
  overwrite,  ///< Replaces all the data, and so cures poison.
};

struct Use {
  VarRef var;
  Access access = Access::read;
};

/// The same, without the cost of holding the variable.
struct UseView {
  const VarRef* var = nullptr;
  Access access = Access::read;
};

/// The work of small operations on a device that share one task, and so one launch.
struct Bundle {
  virtual ~Bundle() = default;
};

inline constexpr int kHost = -1;

struct Operation {
  const char* name = "";
  int device = kHost;     ///< kHost, or an index that has passed require_device_index.
  std::vector<Use> uses;  ///< A variable may appear more than once.

  /// Does the work, or on a device queues it on the stream. It is skipped if data that it needs is poisoned.
  /// It is destroyed straight afterwards, which frees what it holds in stream order.
  std::function<void(CUstream_st*)> run;

  /// What must live until the work has really finished: host memory that a stream uses.
  std::vector<std::shared_ptr<const void>> borrowed;

  /// On a device, lets Engine::join add to what `run` does. No use may be an amendment.
  std::shared_ptr<Bundle> bundle;

  /// On the host, `run` is over in microseconds, never uses the engine, and changes nothing if it throws. It may run
  /// in the call that pushes it.
  bool small = false;
  /// On the host, `run` takes about as long as handing it to a worker would, so the call that pushes it may run it.
  bool brief = false;
  /// How much memory the operation ties up until it is issued.
  std::size_t bytes = 0;
};

}  // namespace keel::detail
