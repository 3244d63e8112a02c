// Libraries that are loaded at their first use, so that Keel starts quickly and also runs without them.
#pragma once

#include <string>

#include "device/gpu.h"

namespace keel::detail {

/// Never unloaded.
class Library {
 public:
  /// Tries the loader's search, then the folders given to add_library_folder.
  explicit Library(const char* file);

  template <class Function>
  Function* find(const std::string& name) {
    return reinterpret_cast<Function*>(address_of(name));
  }

  /// Why the library or a function is missing. Empty if none is.
  [[nodiscard]] const std::string& problem() const { return problem_; }

 private:
  void* address_of(const std::string& name);

  void* handle_;
  std::string problem_;
};

/// A member with the name and the type of a function of the member `library`.
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define KEEL_IMPORT(name) decltype(&::name) name = library.find<decltype(::name)>(#name)

/// Whether KEEL_KERNELS is "portable". Throws InvalidArgument for an unknown value.
bool portable_kernels_only();

/// Tells the user that Keel's own kernels stand in for `library`, the first time only.
void say_portable(const std::string& library, const std::string& reason);

void check_device_behind_library(const Gpu& gpu);

/// For a call that failed on a healthy device.
[[noreturn]] void throw_library_failure(const Gpu& gpu, const char* name, int status, bool out_of_memory);

/// Passes a call of a CUDA library through the gate, and returns its status. A library hides what CUDA told it, so
/// after a failure the device is checked, and its loss is thrown.
template <class Call>
int call_library(const Gpu& gpu, const char* name, const Call& call) {
  int status = 0;
  gpu.call(name, [&] {
    status = static_cast<int>(call());
    return cudaSuccess;
  });
  if (status != 0) check_device_behind_library(gpu);
  return status;
}

/// The same, but after a failure it releases the cache and calls once more. A library loads its kernels at their first
/// use, and when memory is short for that, its status need not say so.
int call_library_with_room(const Gpu& gpu, const char* name, const std::function<int()>& call);

/// Starts a library with `create`. False, having said so, if it will not start
/// on a healthy device. Throws OutOfMemory if that may be the reason, so that a later operation tries again.
bool start_library(const Gpu& gpu, const char* library, const char* name, const std::function<int()>& create);

}  // namespace keel::detail
