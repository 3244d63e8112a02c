// Ties the gate, storage and the engine to the life of the process: load, fork and exit.
#pragma once

namespace keel::detail {

/// Makes exit finish the queued work, within its time limit, before it destroys the static objects that exist at the
/// first call. Thread-safe.
void finish_work_before_statics_die();

/// The same for the statics of libraries that a worker loads and fills later. It acts only on the main thread.
void finish_work_before_libraries_die();

/// Makes a fork finish the queued work before the fork handlers that exist now can run.
void finish_work_before_newer_fork_handlers();

}  // namespace keel::detail
