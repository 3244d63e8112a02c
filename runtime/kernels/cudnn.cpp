// Convolution by cuDNN: choosing a plan for each shape, and running it.
#include <cuda_runtime_api.h>

#include <chrono>
#include <map>
#include <optional>

#include "device/failure.h"
#include "kernels/cudnn_plans.h"
#include "kernels/gemm.h"
#include "kernels/launch.h"

namespace keel::detail {
namespace {

// One for each GPU's worker. The handle is never destroyed: after a fault or a fork that would fail or crash.
class Cudnn {
 public:
  explicit Cudnn(const Gpu& gpu) : gpu_(gpu) {
    if (!cublas_starts(gpu.index())) return;  // cuDNN needs it.
    const CudnnApi& api = cudnn_api();
    if (!api.library.problem().empty()) {
      say_portable("cuDNN", api.library.problem());
      return;
    }
    started_ = start_library(gpu, "cuDNN", "cudnnCreate", [&] {
      const cudnnStatus_t status = api.cudnnCreate(&handle_);
      return status != 0 ? status : api.cudnnSetStream(handle_, gpu.stream());
    });
  }

  bool convolve(const Convolution& convolution, const ConvolutionArrays& arrays) {
    if (!started_) return false;
    if (plans_.size() >= kMaxPlans) {
      gpu_.synchronize();
      plans_.clear();
    }
    auto known = plans_.find(convolution);
    if (known == plans_.end()) known = plans_.emplace(convolution, choose(convolution, arrays)).first;
    if (!known->second) return false;
    // Short of memory, it takes a plan with a smaller workspace, for this call only.
    std::vector<CudnnPlan> smaller;
    for (const CudnnPlan* plan = &*known->second;; plan = &smaller.front()) {
      try {
        execute(*plan, arrays);
        if (!smaller.empty()) gpu_.synchronize();
        has_worked_ = true;
        return true;
      } catch (const OperationFailed& error) {
        // Only now does it load its kernels, so this is where a driver or an installation that cannot serve it shows.
        if (has_worked_) throw;
        say_portable("cuDNN", error.failure()->what);
        started_ = false;
        return false;
      } catch (const OutOfMemory&) {
        if (plan->workspace_bytes == 0) throw;
        smaller = find_plans(gpu_, handle_, convolution, 1, plan->workspace_bytes / 2);
        if (smaller.empty()) throw;
      }
    }
  }

 private:
  static constexpr std::size_t kMaxPlans = 4096;
  static constexpr std::size_t kTunedPlans = 12;
  static constexpr Index kMaxWorkspaceBytes = 1 << 30;

  std::optional<CudnnPlan> choose(const Convolution& convolution, const ConvolutionArrays& arrays) {
    const auto plans =
        find_plans(gpu_, handle_, convolution, convolution.autotune ? kTunedPlans : 1, kMaxWorkspaceBytes);
    if (plans.empty()) {
      const Windows& windows = convolution.windows;
      say_portable("cuDNN for some shapes",
                   cat("it has no kernel for ", convolution.filters, " ", convolution.dtype, " filters of ",
                       windows.channels, " x ", windows.height.size, " x ", windows.width.size));
      return std::nullopt;
    }
    const CudnnPlan* best = &plans.front();
    auto shortest = std::chrono::nanoseconds::max();
    for (const CudnnPlan& plan : plans) {
      if (plans.size() == 1) break;
      const FailureRef failure = failure_of([&] {
        const auto taken = time(plan, arrays);
        if (taken < shortest) best = &plan;
        shortest = std::min(shortest, taken);
      });
      if (failure) Gate::instance().require_usable(gpu_.index());
    }
    return *best;
  }

  // The host's clock also counts a plan whose launches take longer than its kernels.
  std::chrono::nanoseconds time(const CudnnPlan& plan, const ConvolutionArrays& arrays) {
    constexpr int kRuns = 8;
    execute(plan, arrays);
    gpu_.synchronize();
    const auto start = std::chrono::steady_clock::now();
    for (int run = 0; run < kRuns; ++run) execute(plan, arrays);
    gpu_.synchronize();
    return std::chrono::steady_clock::now() - start;
  }

  void execute(const CudnnPlan& plan, const ConvolutionArrays& arrays) {
    const Scratch workspace(gpu(gpu_.index()), plan.workspace_bytes);
    const int status = call_library_with_room(gpu_, "cudnnBackendExecute", [&]() -> int {
      Descriptor pack(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
      pack.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, {kInputId, kWeightId, kOutputId})
          .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, {arrays.input, arrays.weight, arrays.output})
          .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, {workspace.data()})
          .finish();
      if (pack.status() != 0) return pack.status();
      return cudnn_api().cudnnBackendExecute(handle_, plan.descriptor.raw(), pack.raw());
    });
    if (status == 0) return;
    throw_library_failure(gpu_, "cudnnBackendExecute", status,
                          status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED ||
                              status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED);
  }

  const Gpu& gpu_;
  cudnnHandle_t handle_ = nullptr;
  bool started_ = false;
  bool has_worked_ = false;
  std::map<Convolution, std::optional<CudnnPlan>> plans_;
};

}  // namespace

bool convolve_with_cudnn(int device, const Convolution& convolution, const ConvolutionArrays& arrays) {
  thread_local Cudnn& cudnn = *new Cudnn(Gpu::at(device));
  return cudnn.convolve(convolution, arrays);
}

}  // namespace keel::detail
