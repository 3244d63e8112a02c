// faultline sweep and replay, on programs with planted bugs.
#include <signal.h>

#include <nlohmann/json.hpp>

#include "tests/harness.hpp"

namespace faultline::testing {
namespace {

Words planted(const std::string& words, bool fixed = false) {
  return Words{fixture(fixed ? "planted_fixed" : "planted")} + split(words);
}

Outcome sweep(const Words& options, const Words& command) {
  return execute(faultline("sweep", options + Words{"--"} + command));
}

Outcome sweep_to(const std::string& report, const Words& options, const Words& command) {
  return ask_faultline(Words{"sweep", "--gpu", "virtual", "--json", report} + options + Words{"--"} + command);
}

nlohmann::json read_report(const std::string& path) { return nlohmann::json::parse(read_file(path)); }

std::map<std::string, std::string> verdicts_of(const nlohmann::json& cases) {
  std::map<std::string, std::string> verdicts;
  for (const nlohmann::json& each : cases) verdicts[each["id"]] = each["verdict"];
  return verdicts;
}

struct Planted {
  std::string name, kind, title;
};

const Planted kPlanted[] = {
    {"null_pinned", "crashed", "SIGSEGV at .*in null_pinned"},
    {"zero_devices", "crashed", "SIGFPE at .*in zero_devices"},
    {"throwing_destructor", "crashed", "SIGABRT at .*~ThrowingBuffer"},
    {"escaping_exception", "crashed", "nothing catches leaves the thread of escaping_exception"},
    {"abort_at_unload", "crashed", "SIGABRT at .*~Cache"},
    {"double_delete", "crashed", "SIGABRT at .*in double_delete"},
    {"forked_worker", "crashed", "SIGABRT at .*in forked_worker"},
    {"endless_retry", "hung", "stuck at .*in endless_retry"},
    {"endless_poll", "hung", "stuck at .*in endless_poll"},
    {"lost_wakeup", "hung", "stuck at .*in lost_wakeup"},
    {"lock_kept", "hung", "stuck at .*in lock_kept"},
    {"endless_respawn", "hung", "replaced without end"},
    {"unchecked_copy", "wrong-result", "unchecked_copy.*lacks 'result 42'"},
    {"long_loop", "wrong-result", "lacks 'result 200'"},
    {"wrong_fallback", "wrong-result", "wrong_fallback.*lacks 'result 42'"},
    {"bad_file", "wrong-result", "out is wrong"},
    {"leak_on_error", "leak", "never freed"},
    {"ignored_wait", "ignored-error", "cudaDeviceSynchronize at .*in ignored_wait"},
};

using PlantedBug = ::testing::TestWithParam<Planted>;
INSTANTIATE_TEST_SUITE_P(, PlantedBug, ::testing::ValuesIn(kPlanted), [](const auto& test) { return test.param.name; });

TEST_P(PlantedBug, IsOneEntryAndItsTwinIsClean) {
  const auto& [name, kind, title] = GetParam();
  const Words options = name == "bad_file"                          ? Words{"--output", "{tmp}/out"}
                        : kind == "hung" && name != "endless_retry" ? Words{"--timeout", "2"}
                                                                    : Words{};
  const std::string words = name + (name == "bad_file" ? " {tmp}/out" : "");
  const Outcome buggy = sweep(options, planted(words)), fixed = sweep(options, planted(words, true));
  EXPECT_EQ(buggy.at("/bugs/0/kind"), kind) << buggy.out << buggy.err;
  EXPECT_THAT(buggy.at("/bugs/0/title"), ::testing::ContainsRegex(title));
  EXPECT_EQ(buggy.at("/bugs/1"), "") << buggy.out;
  EXPECT_EQ(buggy.exit, kind != "leak" && kind != "ignored-error");
  EXPECT_EQ(fixed.at("/bugs"), "[]") << fixed.out << fixed.err;
  EXPECT_THAT(fixed.out, Not(HasSubstr("not-reached")));
  EXPECT_EQ(fixed.exit, 0);
}

ON_BOTH_GPUS(Sweeping);

TEST_P(Sweeping, FindsACrashAndAWrongResultAndReplaysThem) {
  const Scratch scratch;
  const std::string path = scratch.path / "a report's name.json";
  for (const auto& [name, seen] :
       {std::pair("throwing_destructor", "died of SIGABRT"), {"unchecked_copy", "result 0"}}) {
    EXPECT_EQ(ask_faultline(Words{"sweep", "--gpu", GetParam(), "--json", path, "--"} + planted(name)).exit, 1);
    const nlohmann::json bugs = read_report(path)["bugs"];
    ASSERT_EQ(bugs.size(), 1) << bugs;
    const Outcome again =
        execute({"sh", "-c", "PATH=$0:$PATH; " + bugs[0]["replay"].get<std::string>(), build_folder() / "bin"});
    EXPECT_THAT(again.out + again.err, HasSubstr(seen));
  }
}

TEST(Sweep, ALongLoopIsAFewCasesWithTheSameIdsInEveryRun) {
  const Outcome few = sweep({}, planted("long_loop 50")), many = sweep({}, planted("long_loop 5000"));
  EXPECT_EQ(verdicts_of(nlohmann::json::parse(few.at("/cases"))),
            verdicts_of(nlohmann::json::parse(many.at("/cases"))));
  for (const char* visit : {"nth=1\"", "nth=2500\"", "nth=5000\""}) EXPECT_THAT(many.at("/cases"), HasSubstr(visit));
  const std::string every = sweep({"--exhaustive"}, planted("long_loop 9")).at("/cases");
  for (int visit = 1; visit <= 9; ++visit) EXPECT_THAT(every, HasSubstr("nth=" + std::to_string(visit) + "\""));
}

TEST(Sweep, ChecksThatAbortInOneLoggerAreBugsOfTheirOwn) {
  const Outcome outcome = sweep({}, planted("logged_checks"));
  EXPECT_THAT((Words{outcome.at("/bugs/0/title"), outcome.at("/bugs/1/title"), outcome.at("/bugs/2")}),
              ::testing::UnorderedElementsAre(HasSubstr("in logged_start"), HasSubstr("in logged_checks"), ""))
      << outcome.out;
}

TEST(Sweep, PythonLinesAreSitesOfTheirOwn) {
  const Scratch scratch;
  const std::string script = scratch.write("job.py",
                                           "import ctypes, os\ncuda = ctypes.CDLL('libcudart.so.13')\n"
                                           "if cuda.cudaDeviceSynchronize(): raise SystemExit(1)\n"
                                           "if cuda.cudaDeviceSynchronize(): os.abort()\n");
  const Outcome outcome = sweep({}, {"python3", script});
  EXPECT_THAT(outcome.at("/bugs/0/title"), HasSubstr("job.py:4")) << outcome.out << outcome.err;
  EXPECT_EQ(outcome.at("/bugs/0/cases/1"), "");
}

TEST(Sweep, SaysWhatItCouldNotCheck) {
  const Words noisy = {"sh", "-c", "date +%N; exec \"$0\" unchecked_copy"};
  const Outcome fixed = sweep({}, noisy + Words{fixture("planted_fixed")});
  EXPECT_EQ(fixed.exit, 0) << fixed.out;
  EXPECT_THAT(fixed.out, HasSubstr("differs between clean runs in 1 line"));
  EXPECT_EQ(sweep({}, noisy + Words{fixture("planted")}).at("/bugs/0/kind"), "wrong-result");
  EXPECT_THAT(sweep({"--kernels", "skip"}, planted("unchecked_copy")).out,
              HasSubstr("unchecked, since kernels were skipped"));
  EXPECT_THAT(sweep({}, planted("ignored_wait", true)).out, HasSubstr("no steady output"));
}

TEST(Sweep, TheUsersCheckAndExpectedErrorDecide) {
  const Words verify = {"--verify", "grep -q 'result 4[12]'"};
  EXPECT_EQ(sweep(verify, planted("wrong_fallback")).exit, 0);
  EXPECT_THAT(sweep(verify, planted("unchecked_copy")).at("/bugs/0/title"), HasSubstr("--verify fails"));
  const Words same_file = {"--verify", "test -s \"$TMPDIR/out\""};
  EXPECT_EQ(sweep(same_file, planted("bad_file {tmp}/out", true)).exit, 0);

  const Words test = {"sh", "-c", "out=$(\"$0\" unchecked_copy) && { [ \"$out\" = 'result 42' ] || ! echo FAILED; }",
                      fixture("planted")};
  EXPECT_EQ(sweep({}, test).exit, 0);
  const Outcome strict = sweep({"--expect-error", "^CUDA error"}, test);
  EXPECT_THAT(strict.at("/bugs/0/title"), HasSubstr("unchecked_copy, it fails without the expected error"));
  EXPECT_EQ(strict.at("/bugs/1"), "");
}

TEST(Sweep, ASharedFileMakesCasesTakeTurnsAndIsLeftRight) {
  const Scratch scratch;
  const std::string file = scratch.path / "out";
  const Outcome outcome = sweep({"--jobs", "8", "--output", file}, planted("bad_file " + file));
  EXPECT_EQ(outcome.at("/jobs"), "1");
  EXPECT_EQ(outcome.at("/bugs/0/kind"), "wrong-result");
  EXPECT_EQ(read_file(file), "42\n");
  EXPECT_THAT(sweep({}, planted("bad_file " + file)).out, HasSubstr("compared only if --output names it"));
  EXPECT_EQ(sweep({"--jobs", "8"}, planted("bad_file {tmp}/out")).at("/jobs"), "8");
}

TEST(Sweep, DeathsOfTheCleanRunAreNoBugAndUnreachedCasesSaySo) {
  const Scratch scratch;
  const Outcome death_test =
      sweep({}, {"sh", "-c", "sh -c 'kill -ABRT $$'; exec \"$0\" unchecked_copy", fixture("planted_fixed")});
  EXPECT_EQ(death_test.exit, 0);
  EXPECT_THAT(death_test.out, HasSubstr("A child died of SIGABRT with no fault too"));
  const std::string only_twice = "{ mkdir $1/1 || mkdir $1/2; } && exec \"$0\" ignored_wait; true";
  const Outcome outcome = sweep({}, {"sh", "-c", only_twice, fixture("planted"), scratch.path});
  EXPECT_EQ(outcome.at("/cases/0/verdict"), "not-reached");
}

TEST(Sweep, CallsThatOnlyFillACacheAreNoSites) {
  const Scratch scratch;
  const std::string job = "mkdir $1/cache && \"$0\" null_pinned; exec \"$0\" ignored_wait";
  EXPECT_THAT(sweep({}, {"sh", "-c", job, fixture("planted"), scratch.path}).at("/sites"),
              Not(HasSubstr("cudaMallocHost")));
}

TEST(Sweep, RefusesWhatItCannotSweep) {
  const Scratch scratch;
  const std::string input = scratch.write("input", "precious");
  const std::vector<std::tuple<Words, Words, std::string>> refused = {
      {{},
       {fixture("steps"), "malloc", "exit:3"},
       "fails without faults, so it cannot be swept: the program exited with 3"},
      {{}, {"true"}, "made no CUDA call"},
      {{"--output", input}, planted("ignored_wait"), "did not write that file"},
      {{"--verify", "false"}, planted("ignored_wait"), "--verify failed"},
      {{"--expect-error", "("}, planted("ignored_wait"), "--expect-error '('"},
      {{"--shard", "0/2"}, planted("ignored_wait"), "--shard"},
      {{"--baseline", input}, planted("ignored_wait"), "not whole JSON"}};
  for (const auto& [options, command, message] : refused) {
    const Outcome outcome = sweep(options, command);
    EXPECT_EQ(outcome.exit, 125) << message;
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }
  EXPECT_EQ(read_file(input), "precious");
}

TEST(Sweep, ABaselineLetsOnlyItsOwnBugsPass) {
  const Scratch scratch;
  const std::string baseline = scratch.path / "known.json";
  EXPECT_EQ(sweep({"--write-baseline", baseline}, planted("null_pinned")).exit, 0);
  EXPECT_EQ(sweep({"--baseline", baseline}, planted("null_pinned")).exit, 0);
  const Outcome both =
      sweep({"--baseline", baseline}, {"sh", "-c", "\"$0\" null_pinned && \"$0\" double_delete", fixture("planted")});
  EXPECT_EQ(both.exit, 1);
  EXPECT_THAT(both.out, HasSubstr("1 new bug (1 in the baseline)"));
}

TEST(Sweep, ABudgetOrCtrlCLeavesASweepThatResumes) {
  const Scratch scratch;
  const std::string whole = scratch.path / "whole.json", parts = scratch.path / "parts.json";
  const Words slow = {"sh", "-c", "mkdir $1/$$; exec \"$0\" unchecked_copy", fixture("planted"), scratch.path};
  const auto runs = [&] { return std::distance(std::filesystem::directory_iterator(scratch.path), {}); };
  sweep_to(whole, {}, slow);
  EXPECT_THAT(sweep_to(parts, {"--budget", "0.001"}, slow).out, HasSubstr("unfinished"));
  EXPECT_NE(read_report(parts)["cases"][0]["verdict"], "not-run");
  EXPECT_EQ(read_report(parts)["cases"][1]["verdict"], "not-run");

  const auto before = runs();
  const Process second(
      Words{build_folder() / "bin/faultline", "sweep", "--gpu", "virtual", "-j1", "--json", parts, "--"} + slow);
  while (runs() < before + 5) usleep(200);
  kill(second.pid(), SIGINT);
  EXPECT_EQ(second.finish().exit, 130);
  EXPECT_THAT(sweep_to(parts, {}, slow).out,
              ::testing::ContainsRegex("Resumed an unfinished sweep, which had run ([3-9]|[12][0-9]) "));
  EXPECT_EQ(verdicts_of(read_report(parts)["cases"]), verdicts_of(read_report(whole)["cases"]));
}

TEST(Sweep, ShardsMergeIntoTheWholeAndAWrongSetIsRefused) {
  const Scratch scratch;
  const auto path = [&](const std::string& name) { return std::string(scratch.path / name); };
  sweep_to(path("whole"), {}, planted("unchecked_copy"));
  for (const std::string shard : {"1", "2", "3"})
    sweep_to(path(shard), {"--shard", shard + "/3"}, planted("unchecked_copy"));
  EXPECT_EQ(ask_faultline({"report", "--json", path("merged"), path("3"), path("1"), path("2")}).exit, 1);
  EXPECT_EQ(verdicts_of(read_report(path("merged"))["cases"]), verdicts_of(read_report(path("whole"))["cases"]));
  EXPECT_EQ(read_report(path("merged"))["bugs"][0]["cases"], read_report(path("whole"))["bugs"][0]["cases"]);

  sweep_to(path("other"), {"--shard", "3/3"}, planted("long_loop"));
  sweep_to(path("half"), {"--shard", "1/2"}, planted("unchecked_copy"));
  nlohmann::json rebuilt = read_report(path("3"));
  rebuilt["program"] = "0";
  scratch.write("rebuilt", rebuilt.dump());
  for (const auto& [last, message] : {std::pair("2", "are both shard 2/3"),
                                      {"other", "differ in their command"},
                                      {"half", "are of 3 and 2 shards"},
                                      {"rebuilt", "different builds"}})
    EXPECT_THAT(ask_faultline({"report", path("1"), path("2"), path(last)}).err, HasSubstr(message));
  EXPECT_THAT(ask_faultline({"report", path("1"), path("3")}).err, HasSubstr("shard 2/3 is missing"));
}

}  // namespace
}  // namespace faultline::testing
