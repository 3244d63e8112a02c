// Random programs must give the same values, errors and run counts on the real engine as on the synchronous one.
#include <gtest/gtest.h>

#include <random>
#include <thread>

#include "tests/lazy_streams.h"
#include "tests/sync_engine.h"

namespace keel::test {
namespace {

using namespace detail;

constexpr int kSteps = 600;

struct Outcome {
  std::vector<std::string> observations;
  std::vector<int> runs = std::vector<int>(kSteps);
  int joins = 0;
};

// The values are plain integers, so ThreadSanitizer reports any two accesses that the engine left unordered.
class Program {
 public:
  explicit Program(unsigned seed) : random_(seed), values_(2 + seed % 11) {
    for (std::size_t index = 0; index < values_.size(); ++index) vars_.push_back(std::make_shared<Var>());
  }

  template <class AnyEngine>
  Outcome run_on(AnyEngine& engine) {
    for (int step = 0; step < kSteps; ++step) {
      push(engine, random_operation(step));
      if (random_() % 40 == 0) observe(engine, random_() % vars_.size());
    }
    for (std::size_t index = 0; index < vars_.size(); ++index) observe(engine, index);
    // Operations that only read may still be running.
    Operation last{.run = [](CUstream_st*) {}};
    for (const VarRef& var : vars_) last.uses.push_back({var, Access::overwrite});
    engine.push(last);
    engine.wait(*vars_[0]);
    return outcome_;
  }

 private:
  static void push(SyncEngine& engine, const Operation& op) { engine.push(op); }
  void push(Engine& engine, const Operation& op) {
    const auto amends = [](const Use& use) { return use.access == Access::amend; };
    if (op.small && op.device != kHost && std::ranges::none_of(op.uses, amends)) {
      outcome_.joins += push_bundled(engine, op) ? 1 : 0;
    } else {
      engine.push(op);
    }
  }

  Operation random_operation(int step) {
    // Steps come in runs on one device, as a bundle needs.
    if (random_() % 3 == 0) device_ = static_cast<int>(random_() % (LazyStreams::kDevices + 1)) - 1;
    Operation op{.name = "step", .device = device_};
    std::vector<std::uint64_t*> inputs;
    std::vector<std::uint64_t*> outputs;
    for (unsigned count = 1 + random_() % 4; count > 0; --count) {
      const std::size_t index = random_() % vars_.size();
      const auto access = static_cast<Access>(random_() % 4);
      op.uses.push_back({vars_[index], access});
      if (access != Access::overwrite) inputs.push_back(&values_[index]);
      if (access != Access::read) outputs.push_back(&values_[index]);
    }
    const bool fails = random_() % 60 == 0;
    const bool yields = random_() % 8 == 0;
    op.small = !fails && random_() % 3 != 0;
    op.brief = op.device == kHost && random_() % 3 == 0;
    op.run = [=, &runs = outcome_.runs[step]](CUstream_st* stream) {
      ++runs;
      if (yields) std::this_thread::yield();
      if (fails) throw std::runtime_error(cat("step ", step, " failed"));
      LazyStreams::launch(stream, [=] {
        std::uint64_t hash = step;
        for (const std::uint64_t* input : inputs) hash = hash * 0x9E3779B97F4A7C15 + *input;
        for (std::uint64_t* output : outputs) *output = ++hash;
      });
    };
    // Poison would soon cover everything, so some steps start afresh.
    if (random_() % 6 == 0) {
      const std::size_t index = random_() % vars_.size();
      op.uses = {{vars_[index], Access::overwrite}};
      op.small = false;
      op.run = [step, &value = values_[index]](CUstream_st* stream) {
        LazyStreams::launch(stream, [step, &value] { value = step; });
      };
    }
    return op;
  }

  template <class AnyEngine>
  void observe(AnyEngine& engine, std::size_t index) {
    const FailureRef failure = failure_of([&] { engine.wait(*vars_[index]); });
    outcome_.observations.push_back(failure ? failure->what : cat(values_[index]));
  }

  std::mt19937 random_;
  int device_ = kHost;
  std::vector<std::uint64_t> values_;
  std::vector<VarRef> vars_;
  Outcome outcome_;
};

TEST(EngineRandom, AgreesWithTheSynchronousEngine) {
  LazyStreams streams;
  Engine engine(streams, 4);
  std::atomic<int> errors = 0;
  std::atomic<int> values = 0;
  std::atomic<int> joins = 0;
  const auto try_seeds = [&](unsigned first) {
    for (unsigned seed = first; seed < first + 40; ++seed) {
      SyncEngine oracle;
      const Outcome expected = Program(seed).run_on(oracle);
      const Outcome found = Program(seed).run_on(engine);
      ASSERT_EQ(found.observations, expected.observations) << "seed " << seed;
      ASSERT_EQ(found.runs, expected.runs) << "seed " << seed;
      joins += found.joins;
      for (const std::string& seen : found.observations) ++(seen.ends_with("failed") ? errors : values);
    }
  };
  {
    // Three callers share the engine, so that their operations meet in its queues and batches.
    const std::jthread callers[] = {std::jthread(try_seeds, 0), std::jthread(try_seeds, 100),
                                    std::jthread(try_seeds, 200)};
  }
  EXPECT_GT(errors, 200);
  EXPECT_GT(values, 200);
  EXPECT_GT(joins, 200);
}

}  // namespace
}  // namespace keel::test
