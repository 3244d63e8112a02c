// Keel on healthy GPUs, real or virtual.
#include <cuda_runtime_api.h>
#include <unistd.h>

#include <random>
#include <thread>

#include "storage/sources.h"
#include "storage/storage.h"
#include "tests/support.h"

namespace keel::test {
namespace {

INSTANTIATE_TEST_SUITE_P(Gpu, ArraySuite,
                         testing::Values(ContextPair{gpu(), gpu()}, ContextPair{gpu(), cpu()},
                                         ContextPair{gpu(), pinned()}, ContextPair{pinned(), gpu()},
                                         ContextPair{pinned(), cpu()}, ContextPair{gpu(1), gpu(0)},
                                         ContextPair{gpu(1), pinned(0)}));

template <class Source>
std::shared_ptr<detail::Allocator> make_source() {
  static detail::Counter abandoned;
  return std::make_shared<Source>(detail::Gpu::at(0), abandoned);
}

INSTANTIATE_TEST_SUITE_P(Gpu, AllocatorSuite,
                         testing::Values(AllocatorCase{"device-source", gpu(), make_source<detail::DeviceSource>},
                                         AllocatorCase{"pinned-source", pinned(), make_source<detail::PinnedSource>},
                                         AllocatorCase{"device-stack", gpu(), [] { return storage_of(gpu()); }},
                                         AllocatorCase{"pinned-stack", pinned(), [] { return storage_of(pinned()); }}));

class OnGpu : public testing::Test {
 protected:
  void SetUp() override { REQUIRE_GPUS(1); }
};

TEST_F(OnGpu, MemoryFiguresStayExactWhileThreadsKeepBlocks) {
  const MemoryStats before = memory_stats(gpu());
  const detail::Buffer up_to_the_peak(gpu(), before.peak_bytes_in_use - before.bytes_in_use);
  std::mt19937 random(1);
  std::vector<std::unique_ptr<detail::Buffer>> live;
  MemoryStats expected = memory_stats(gpu());
  const auto step = [&] {
    if (live.empty() || random() % 2 == 0) {
      live.push_back(std::make_unique<detail::Buffer>(gpu(), 100 << random() % 4 * 4));
      expected.bytes_in_use += live.back()->bytes();
      expected.peak_bytes_in_use = std::max(expected.peak_bytes_in_use, expected.bytes_in_use);
      ++expected.allocations;
    } else {
      std::swap(live[random() % live.size()], live.back());
      expected.bytes_in_use -= live.back()->bytes();
      live.pop_back();
    }
  };
  for (int turn = 0; turn < 400; ++turn) {
    turn % 3 == 0 ? std::thread(step).join() : step();
    const MemoryStats found = memory_stats(gpu());
    ASSERT_EQ(std::tie(found.bytes_in_use, found.peak_bytes_in_use, found.allocations),
              std::tie(expected.bytes_in_use, expected.peak_bytes_in_use, expected.allocations));
  }
}

TEST_F(OnGpu, TheCountIsCudas) {
  int count = 0;
  ASSERT_EQ(cudaGetDeviceCount(&count), cudaSuccess);
  EXPECT_EQ(gpu_count(), count);
  expect_error(ErrorKind::invalid_device, "CUDA shows", [&] { ones({1}, gpu(count)); });
  EXPECT_EQ(ones({1}, gpu()).to_vector<float>(), Floats{1});
  EXPECT_EQ(device_state(0), DeviceState::healthy);
}

TEST_F(OnGpu, TheCallersDeviceStaysCurrent) {
  REQUIRE_GPUS(2);
  for (const int mine : {1, 0}) {
    ASSERT_EQ(cudaSetDevice(mine), cudaSuccess);
    release_cache(gpu(1 - mine));
    ones({77}, gpu(1 - mine)).wait();
    int current = -1;
    ASSERT_EQ(cudaGetDevice(&current), cudaSuccess);
    EXPECT_EQ(current, mine);
  }
}

TEST_F(OnGpu, AnOperationGetsAStreamAndOnlyItsOwnDevicesArrays) {
  const NDArray array = ones({4}, gpu(), DType::uint8);
  enqueue("set", gpu(), {}, {array},
          [](const OpArgs& args) { EXPECT_EQ(cudaMemsetAsync(args.outputs[0], 6, 4, args.stream), cudaSuccess); });
  EXPECT_EQ(array.to_vector<std::uint8_t>(), std::vector<std::uint8_t>(4, 6));
  expect_error(ErrorKind::invalid_argument, "in peek: uint8[4] on gpu(0) cannot be used on cpu",
               [&] { enqueue("peek", cpu(), {array}, {}, [](const OpArgs&) {}); });
}

TEST_F(OnGpu, ThePoolServesRepeatsFromItsCache) {
  ones({1000}, gpu()).wait();
  const MemoryStats before = memory_stats(gpu());
  for (int round = 0; round < 50; ++round) ones({1000}, gpu()).wait();
  EXPECT_EQ(memory_stats(gpu()).allocations, before.allocations + 50);
  EXPECT_EQ(memory_stats(gpu()).system_allocations, before.system_allocations);
  release_cache(gpu());
  EXPECT_EQ(memory_stats(gpu()).bytes_reserved, 0U);
}

// Each array takes over half of the free memory, and no two are of one size class.
TEST_F(OnGpu, OutOfMemoryReclaimsEverythingBeforeItFails) {
  release_cache(gpu());
  const auto unit = static_cast<std::int64_t>(probe_device(0).free_bytes / 100);
  const auto take = [&](int percent) { return NDArray::empty({percent * unit}, gpu(), DType::uint8); };
  const std::size_t reclaims = memory_stats(gpu()).reclaims;

  enqueue("hold", gpu(), {}, {take(56)}, take_a_while);
  NDArray workspace = take(62);
  const ShrinkHook hook = on_out_of_memory(gpu(), [&] { workspace = {}; });
  const NDArray kept = take(68);
  EXPECT_FALSE(workspace.defined());

  const Failure failure = expect_error(ErrorKind::out_of_memory, "no room for", [&] { take(74); });
  EXPECT_EQ(failure.call, "cudaMalloc");
  EXPECT_EQ(failure.cuda_code, cudaErrorMemoryAllocation);
  EXPECT_EQ(memory_stats(gpu()).reclaims, reclaims + 3);
  EXPECT_EQ(cudaPeekAtLastError(), cudaSuccess);
  EXPECT_EQ(ones({2}, gpu()).to_vector<float>(), Floats(2, 1));
}

void use_everything_but_the_gpu_then_fork() {
  EXPECT_GT(gpu_count(), 0);
  expect_cpu_arrays_work();
  EXPECT_EQ(memory_stats(gpu()).allocations, 0U);
  release_cache(gpu());
  EXPECT_EQ(device_state(0), DeviceState::unused);
  in_forked_child([] { EXPECT_EQ(ones({2}, gpu()).to_vector<float>(), Floats(2, 1)); });
}

void fork_after_other_code_used_cuda() {
  int count = 0;
  ASSERT_EQ(cudaGetDeviceCount(&count), cudaSuccess);
  in_forked_child([] {
    EXPECT_EQ(expect_error(ErrorKind::forked_after_init, "other code", [] { ones({2}, gpu()); }).cuda_code, 3);
    EXPECT_EQ(device_state(0), DeviceState::forked);
  });
}

class Forking : public OnGpu {
 protected:
  void SetUp() override {
    REQUIRE_FORK_WITH_THREADS();
    OnGpu::SetUp();
  }
};

TEST_F(Forking, NothingButUsingAGpuInitialisesCuda) { IN_FRESH_PROCESS(use_everything_but_the_gpu_then_fork); }

TEST_F(Forking, OtherCodesInitialisationIsRecognised) { IN_FRESH_PROCESS(fork_after_other_code_used_cuda); }

TEST_F(Forking, TheChildGetsATypedErrorAndItsFreesAreCounted) {
  NDArray array = NDArray::from_vector(ramp(9), {9}, gpu());
  enqueue("slow", gpu(), {array}, {array}, take_a_while);
  const NDArray on_its_way = array.to(cpu());
  const std::string first_use = "process " + std::to_string(getpid()) + " initialised CUDA";
  in_forked_child([&] {
    EXPECT_EQ(on_its_way.to_vector<float>(), ramp(9));
    expect_error(ErrorKind::forked_after_init, first_use, [] { ones({9}, gpu()); });
    expect_error(ErrorKind::forked_after_init, first_use, [&] { array.to(cpu()).wait(); });
    expect_error(ErrorKind::forked_after_init, first_use, [&] { array.wait(); });
    array = {};
    EXPECT_EQ(memory_stats(gpu()).abandoned_frees, 1U);
  });
  EXPECT_EQ(array.to_vector<float>(), ramp(9));
}

TEST_F(Forking, EachProcessHasItsOwnPinnedMemory) {
  const NDArray array = NDArray::full({3000}, 7, pinned());
  const auto expect_all = [&](float value) { EXPECT_TRUE(array.to_vector<float>() == Floats(3000, value)); };
  const auto overwrite = [&](float value) {
    array.fill(value);
    expect_all(value);
  };
  in_forked_child(
      [&] {
        expect_all(7);
        overwrite(8);
        in_forked_child([&] { overwrite(9); });
        expect_all(8);
      },
      [&] { overwrite(5); });
  expect_all(5);
  EXPECT_TRUE(array.to(gpu()).to_vector<float>() == Floats(3000, 5));
}

void leave_the_gpus_worker_stuck() {
  enqueue("stuck", gpu(), {}, {ones({2}, gpu())}, [](const OpArgs&) { Signal().await(); });
  alarm(15);
}

TEST_F(OnGpu, ExitIsBoundedWhenWorkIsStuck) { IN_FRESH_PROCESS(leave_the_gpus_worker_stuck); }

}  // namespace
}  // namespace keel::test
