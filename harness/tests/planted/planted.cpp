// Small programs with one error-handling bug each. Usage: planted NAME. Each function says what its bug is.
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>

#include "tests/planted/job.hpp"

namespace {

char** words;

void throw_on(cudaError_t code) {
  if (code != cudaSuccess) throw std::runtime_error(cudaGetErrorString(code));
}

// Writes through the null pointer of a failed allocation.
void null_pinned() {
  int* pinned = nullptr;
  const cudaError_t code = cudaMallocHost(&pinned, kBytes);
  if (kFixed) check(code);
  *pinned = 7;
  std::printf("%d\n", *pinned);
  cudaFreeHost(pinned);
}

// Divides by a device count that was never set.
void zero_devices() {
  int count = 0;
  const cudaError_t code = cudaGetDeviceCount(&count);
  if (kFixed) check(code);
  const volatile int share = 64 / count;
  std::printf("share %d\n", share);
}

struct ThrowingBuffer {
  // NOLINTNEXTLINE(bugprone-exception-escape)
  ~ThrowingBuffer() {
    const cudaError_t code = cudaFree(memory);
    if (!kFixed) throw_on(code);
  }
  int* memory = allocate();
};

// Throws from a destructor.
void throwing_destructor() { const ThrowingBuffer buffer; }

// Lets an exception leave a thread.
void escaping_exception() {
  const auto work = [] { throw_on(cudaDeviceSynchronize()); };
  if (!kFixed) return std::thread(work).join();
  std::async(std::launch::async, work).get();
}

struct Cache {
  ~Cache() {
    const cudaError_t code = cudaFree(memory);
    if (code == cudaErrorCudartUnloading && !kFixed) std::abort();
  }
  int* memory = nullptr;
};

// Aborts if the runtime has unloaded before a static object's free.
void abort_at_unload() {
  int* memory = allocate();
  static Cache cache;
  cache.memory = memory;
}

// Deletes a host buffer twice on the error path.
void double_delete() {
  int *device = allocate(), *volatile host = new int[64]();
  const cudaError_t code = cudaMemcpy(device, host, kBytes, cudaMemcpyDefault);
  if (code != cudaSuccess && !kFixed) delete[] host;
  delete[] host;
  check(code), cudaFree(device);
}

// A worker aborts if CUDA was initialised before its fork.
void forked_worker() {
  if (fork() == 0) {
    const cudaError_t code = cudaSetDevice(0);
    if (code == cudaErrorInitializationError && !kFixed) std::abort();
    check(code), std::exit(0);
  }
  int status = 0;
  wait(&status);
  std::exit(status != 0);
}

// Retries an allocation for ever.
void endless_retry() {
  void* memory = nullptr;
  cudaError_t code = cudaSuccess;
  for (int tries = 0; (code = cudaMalloc(&memory, kBytes)) == cudaErrorMemoryAllocation && (!kFixed || tries < 3);
       ++tries)
    usleep(1000);
  check(code), cudaFree(memory);
}

// Takes any error of a poll for "not yet".
void endless_poll() {
  int* number = allocate();
  check(increment(number));
  cudaError_t code = cudaStreamSynchronize(nullptr);
  check(code);
  while ((code = cudaStreamQuery(nullptr)) != cudaSuccess && (!kFixed || code == cudaErrorNotReady)) usleep(1000);
  check(code), cudaFree(number);
}

// A worker that fails never tells the thread that waits for it.
void lost_wakeup() {
  std::promise<cudaError_t> done;
  std::thread worker([&] {
    const cudaError_t code = cudaDeviceSynchronize();
    if (code == cudaSuccess || kFixed) done.set_value(code);
  });
  worker.join();
  check(done.get_future().get());
}

// Returns early with a lock held.
void lock_kept() {
  int* number = allocate();
  std::mutex mutex;
  mutex.lock();
  const cudaError_t code = cudaMemset(number, 0, kBytes);
  if (code == cudaSuccess || kFixed) mutex.unlock();
  mutex.lock(), mutex.unlock();
  check(code), cudaFree(number);
}

// Prints a value that never came back from the device.
void unchecked_copy() {
  int *number = allocate(), value = 0;
  store(number, 41), check(increment(number));
  const cudaError_t code = cudaMemcpy(&value, number, sizeof value, cudaMemcpyDefault);
  if (kFixed) check(code);
  std::printf("result %d\n", value), cudaFree(number);
}

// Counts on launches that may fail, and only its last in a long loop goes unchecked. Usage: long_loop [LAUNCHES]
void long_loop() {
  int* number = allocate();
  store(number, 0);
  for (int left = words[2] ? std::atoi(words[2]) : 200; left > 0; --left) {
    const cudaError_t code = increment(number);
    if (kFixed || left > 1) check(code);
  }
  std::printf("result %d\n", load(number)), cudaFree(number);
}

// Falls back to the CPU, and gets that wrong.
void wrong_fallback() {
  int* number = nullptr;
  const cudaError_t code = cudaMalloc(&number, kBytes);
  if (code != cudaSuccess) return void(std::printf("result %d\n", kFixed ? 42 : 41));
  store(number, 41), check(increment(number));
  std::printf("result %d\n", load(number)), cudaFree(number);
}

// Saves what a failed copy left in the buffer. Usage: bad_file PATH
void bad_file() {
  int *number = allocate(), value = 0;
  store(number, 42);
  const cudaError_t code = cudaMemcpy(&value, number, sizeof value, cudaMemcpyDefault);
  if (kFixed) check(code);
  std::ofstream(words[2]) << value << '\n';
  cudaFree(number);
}

// Forgets its first buffer when the second fails, and carries on.
void leak_on_error() {
  int *first = allocate(), *second = nullptr;
  const cudaError_t code = cudaMalloc(&second, kBytes);
  if (code != cudaSuccess) std::fputs("skipping the optional step\n", stderr);
  if (code == cudaSuccess || kFixed) cudaFree(first), cudaFree(second);
}

// Never looks at whether its work was done.
void ignored_wait() {
  int* number = allocate();
  check(increment(number));
  const cudaError_t code = cudaDeviceSynchronize();
  if (kFixed) check(code);
  cudaFree(number);
}

// Shaped like glog's.
namespace logging {
struct LogMessage {
  [[gnu::noinline]] static void check(cudaError_t code) {
    if (code != cudaSuccess) std::abort();
  }
};
}  // namespace logging

void logged_start() { logging::LogMessage::check(cudaSetDevice(0)); }

// Two bugs, which abort in the same logging library.
void logged_checks() {
  logged_start();
  logging::LogMessage::check(cudaDeviceSynchronize());
}

// Replaces workers that cannot start, without end.
void endless_respawn() {
  int status = 1;
  for (int tries = 0; status != 0 && (!kFixed || tries < 3); ++tries, wait(&status), usleep(2000)) {
    if (fork() == 0) check(cudaSetDevice(0)), std::exit(0);
  }
  std::exit(status != 0);
}

}  // namespace

int main(int /*count*/, char** argv) {
  words = argv;
#define PROGRAM(name) \
  {                   \
    #name, name       \
  }
  const std::map<std::string, void (*)()> programs = {
      PROGRAM(null_pinned),        PROGRAM(zero_devices),    PROGRAM(throwing_destructor),
      PROGRAM(escaping_exception), PROGRAM(abort_at_unload), PROGRAM(double_delete),
      PROGRAM(forked_worker),      PROGRAM(endless_retry),   PROGRAM(endless_poll),
      PROGRAM(lost_wakeup),        PROGRAM(lock_kept),       PROGRAM(unchecked_copy),
      PROGRAM(long_loop),          PROGRAM(wrong_fallback),  PROGRAM(bad_file),
      PROGRAM(leak_on_error),      PROGRAM(ignored_wait),    PROGRAM(endless_respawn),
      PROGRAM(logged_checks)};
  try {
    programs.at(argv[1])();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "CUDA error: %s\n", error.what());
    return 1;
  }
}
