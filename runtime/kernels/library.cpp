#include "kernels/library.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <cstdlib>
#include <vector>

#include "device/failure.h"
#include "keel/memory.h"
#include "keel/settings.h"

namespace keel {
namespace detail {
namespace {

struct LibraryState {
  std::mutex& mutex = leaf_mutex();
  std::vector<std::string> folders;
  std::vector<std::string> announced;
};

LibraryState& library_state = *new LibraryState;

}  // namespace

Library::Library(const char* file) : handle_(dlopen(file, RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ != nullptr) return;
  const std::string reason = dlerror();
  std::unique_lock lock(library_state.mutex);
  const std::vector<std::string> folders = library_state.folders;
  lock.unlock();
  for (const std::string& folder : folders) {
    if (handle_ == nullptr) handle_ = dlopen(cat(folder, "/", file).c_str(), RTLD_NOW | RTLD_LOCAL);
  }
  if (handle_ == nullptr) problem_ = reason;
}

void* Library::address_of(const std::string& name) {
  void* address = handle_ == nullptr ? nullptr : dlsym(handle_, name.c_str());
  if (address == nullptr && problem_.empty()) problem_ = cat("it has no ", name);
  return address;
}

bool portable_kernels_only() {
  const char* setting = std::getenv("KEEL_KERNELS");
  const std::string choice = setting == nullptr ? "" : setting;
  if (!choice.empty() && choice != "portable" && choice != "auto") {
    throw_invalid_argument(cat("KEEL_KERNELS is \"", choice, "\", which is neither auto nor portable"));
  }
  return choice == "portable";
}

void say_portable(const std::string& library, const std::string& reason) {
  {
    const std::lock_guard lock(library_state.mutex);
    if (std::ranges::count(library_state.announced, library) != 0) return;
    library_state.announced.push_back(library);
  }
  say(cat("using slower portable kernels in place of ", library, ": ", reason));
}

void check_device_behind_library(const Gpu& gpu) {
  gpu.call("cudaGetLastError", [] {
    cudaGetLastError();
    return cudaSuccess;
  });
  gpu.synchronize();
}

void throw_library_failure(const Gpu& gpu, const char* name, int status, bool out_of_memory) {
  const ErrorKind kind = out_of_memory ? ErrorKind::out_of_memory : ErrorKind::operation_failed;
  throw_failure(share({.kind = kind,
                       .call = name,
                       .what = cat(name, " on ", keel::gpu(gpu.index()), " returned status ", status),
                       .advice = advice_for(kind, cudaSuccess)}));
}

int call_library_with_room(const Gpu& gpu, const char* name, const std::function<int()>& call) {
  if (call_library(gpu, name, call) == 0) return 0;
  release_cache(keel::gpu(gpu.index()));
  return call_library(gpu, name, call);
}

bool start_library(const Gpu& gpu, const char* library, const char* name, const std::function<int()>& create) {
  constexpr std::size_t kRoomToStart = 256 << 20;
  const int status = call_library_with_room(gpu, name, create);
  if (status == 0) return true;
  const DeviceMemory memory = probe_device(gpu.index());
  if (memory.free_bytes < std::min(kRoomToStart, memory.total_bytes / 8))
    throw_library_failure(gpu, name, status, true);
  say_portable(library, cat(name, " returned status ", status, " on a healthy device"));
  return false;
}

}  // namespace detail

void add_library_folder(const std::string& folder) {
  const std::lock_guard lock(detail::library_state.mutex);
  detail::library_state.folders.push_back(folder);
}

}  // namespace keel
