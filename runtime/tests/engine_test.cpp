#include <unistd.h>

#include <thread>

#include "tests/lazy_streams.h"
#include "tests/support.h"

namespace keel::test {
namespace {

using namespace detail;

class EngineTest : public testing::Test {
 protected:
  void push(int device, std::vector<Use> uses, const std::function<void()>& run = [] {}) {
    engine.push({"op", device, std::move(uses), [run](CUstream_st*) { run(); }});
  }

  LazyStreams streams;
  VarRef a = std::make_shared<Var>();
  VarRef b = std::make_shared<Var>();
  Signal go;
  Engine engine{streams, 2};
};

TEST_F(EngineTest, ReadersRunTogetherAndAWaitIgnoresUnrelatedWork) {
  push(kHost, {{a, Access::read}}, [&] { go.await(); });
  push(kHost, {{a, Access::read}, {b, Access::overwrite}});
  EXPECT_NO_THROW(engine.wait(*b));
  go.raise();
}

TEST_F(EngineTest, AChainOnOneDeviceNeedsOneWait) {
  push(0, {{a, Access::overwrite}}, [&] { go.await(); });
  for (int step = 0; step < 20; ++step) push(0, {{a, Access::update}});
  go.raise();
  engine.wait(*a);
  EXPECT_EQ(streams.waits, 1);
}

TEST_F(EngineTest, ALongQueueFinishesItsOlderWorkWithoutDrainingTheStream) {
  Signal seen;
  int done = 0;
  const auto count = [&](CUstream_st* stream) { LazyStreams::launch(stream, [&] { ++done; }); };
  push(0, {}, [&] { go.await(); });
  engine.push({"early", 0, {{a, Access::overwrite}}, count});
  for (int step = 0; step < 600; ++step) engine.push({"later", 0, {}, count});
  push(0, {{b, Access::overwrite}}, [&] { seen.await(); });
  go.raise();
  engine.wait(*a);
  EXPECT_TRUE(done > 0 && done < 600) << done;
  EXPECT_EQ(streams.waits, 0);
  seen.raise();
  engine.wait(*b);
  EXPECT_EQ(done, 601);
}

TEST_F(EngineTest, AFailedBundlePoisonsItsOwnOutputsAndWhatNeedsThem) {
  const VarRef joined = std::make_shared<Var>();
  const VarRef dependent = std::make_shared<Var>();
  const VarRef later = std::make_shared<Var>();
  const auto nothing = [](CUstream_st*) {};
  const auto refuse = [](CUstream_st*) { throw std::runtime_error("no launch"); };
  push(0, {{a, Access::overwrite}}, [&] { go.await(); });
  EXPECT_FALSE(push_bundled(engine, {"small", 0, {{b, Access::overwrite}}, refuse}));
  EXPECT_TRUE(push_bundled(engine, {"next", 0, {{joined, Access::overwrite}}, nothing}));
  push(0, {{later, Access::overwrite}});
  EXPECT_FALSE(push_bundled(engine, {"last", 0, {{joined, Access::read}, {dependent, Access::overwrite}}, nothing}));
  go.raise();
  EXPECT_NO_THROW(engine.wait(*a));
  EXPECT_NO_THROW(engine.wait(*later));
  for (const VarRef& var : {b, joined, dependent}) {
    expect_error(ErrorKind::operation_failed, "in small: no launch", [&] { engine.wait(*var); });
  }
}

TEST_F(EngineTest, ABundleThatMayBePoisonedTakesOnlyWhatNeedsIt) {
  const VarRef apart = std::make_shared<Var>();
  const auto nothing = [](CUstream_st*) {};
  push(0, {{a, Access::overwrite}}, [&] {
    go.await();
    throw std::runtime_error("bad input");
  });
  EXPECT_FALSE(push_bundled(engine, {"first", 0, {{a, Access::read}, {b, Access::overwrite}}, nothing}));
  EXPECT_TRUE(push_bundled(engine, {"second", 0, {{b, Access::update}}, nothing}));
  EXPECT_FALSE(push_bundled(engine, {"apart", 0, {{apart, Access::overwrite}}, nothing}));
  go.raise();
  EXPECT_NO_THROW(engine.wait(*apart));
  expect_error(ErrorKind::operation_failed, "bad input", [&] { engine.wait(*b); });
}

TEST_F(EngineTest, AnInterruptedOperationNeverRuns) {
  bool ran = false;
  push(kHost, {{a, Access::overwrite}}, [&] { go.await(); });
  set_interrupt_check([] { throw std::range_error("stop"); });
  EXPECT_THROW(engine.push_and_wait({"op", kHost, {{a, Access::read}}, [&](CUstream_st*) { ran = true; }}),
               std::range_error);
  set_interrupt_check(nullptr);
  go.raise();
  EXPECT_NO_THROW(engine.wait_all());
  EXPECT_FALSE(ran);
}

TEST_F(EngineTest, OwnMemoryIsFreedInStreamOrderAndBorrowedMemoryOnlyWhenDone) {
  auto own = std::make_shared<int>();
  auto borrowed = std::make_shared<int>();
  bool checked = false;
  const auto check = [&, own = std::weak_ptr(own), borrowed = std::weak_ptr(borrowed)] {
    EXPECT_TRUE(own.expired());
    EXPECT_FALSE(borrowed.expired());
    checked = true;
  };
  Operation op{"op", 0, {}, [own = std::move(own), check](CUstream_st* stream) { LazyStreams::launch(stream, check); }};
  op.borrowed.push_back(std::move(borrowed));
  engine.push_and_wait(std::move(op));
  EXPECT_TRUE(checked);
}

TEST_F(EngineTest, AFailedStreamWakesEveryWaiterAndSparesTheOtherDevice) {
  streams.broken_device = 0;
  push(0, {{a, Access::overwrite}}, [&] { go.await(); });
  push(1, {{a, Access::read}, {b, Access::overwrite}}, [] { ADD_FAILURE() << "ran on poisoned data"; });
  {
    std::vector<std::jthread> waiters;
    for (const VarRef& var : {a, a, b, b}) {
      waiters.emplace_back([this, var] { EXPECT_THROW(engine.wait(*var), DeviceLost); });
    }
    go.raise();
  }
  push(1, {{b, Access::overwrite}});
  EXPECT_NO_THROW(engine.wait(*b));
}

TEST_F(EngineTest, AnyExceptionBecomesATypedError) {
  push(kHost, {{a, Access::overwrite}}, [] { throw 7; });
  push(kHost, {{b, Access::overwrite}}, [] { throw std::bad_alloc(); });
  EXPECT_THROW(engine.wait(*a), OperationFailed);
  EXPECT_THROW(engine.wait(*b), OutOfMemory);
}

TEST_F(EngineTest, WorkThatAForkGaveUpOnIsPoisonedOnlyInTheChild) {
  REQUIRE_FORK_WITH_THREADS();
  push(kHost, {{a, Access::overwrite}}, [&] { go.await(); });
  push(0, {{a, Access::read}, {b, Access::overwrite}});
  engine.before_fork(std::chrono::milliseconds(10));
  in_forked_child(
      [&] {
        engine.after_fork(true);
        expect_error(ErrorKind::operation_failed, "unfinished when the process forked", [&] { engine.wait(*b); });
        push(kHost, {{a, Access::overwrite}});
        engine.wait(*a);
      },
      [&] { engine.after_fork(false); });
  go.raise();
  EXPECT_NO_THROW(engine.wait(*b));
}

}  // namespace
}  // namespace keel::test
