#include "sweep/verdicts.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "diagnose/ownership.hpp"
#include "record/stacks.hpp"
#include "sweep/cases.hpp"

namespace faultline::sweep {
namespace {

using diagnose::CallSite;
using diagnose::Death;
using diagnose::Stack;
using diagnose::Verdict;

// The function of a frame, in words that outlast an edit.
std::string function_of(const Frame* frame) {
  if (!frame) return "an unknown place";
  if (frame->is_python) return fmt::format("{} ({})", frame->function, record::file_name(frame->file));
  const std::string name = diagnose::brief_name(frame->function);
  if (name == diagnose::kLambda) return fmt::format("{} ({})", name, record::file_name(frame->file));
  return name.empty() ? std::string(record::file_name(frame->module)) : name;
}

// The user's innermost function that has a name.
std::string function_of(const Stack& stack) {
  const Frame* own = own_frame(stack);
  const auto is_named = [](const Frame& frame) {
    return is_own(frame) && diagnose::brief_name(frame.function) != diagnose::kLambda;
  };
  const auto named = std::ranges::find_if(stack.frames, is_named);
  return function_of(own && !own->is_python && named != stack.frames.end() ? &*named : own);
}

// Abseil, glog and their kin end the program from one function, whichever check failed.
bool is_fatal_logging(const Frame& frame) {
  const std::string name = frame.is_python ? "" : diagnose::brief_name(frame.function);
  constexpr std::array kHelpers = {"::LogMessage::",    "::LogMessageFatal::",  "::log_internal::",
                                   "::MessageLogger::", "google::logging_fail", "::report_fatal_error"};
  return std::ranges::any_of(kHelpers, [&](const char* helper) { return name.contains(helper); });
}

// Without the frames that only carry out an abort or a wait.
Stack from_the_program(Stack stack) {
  const auto first = std::ranges::find_if_not(
      stack.frames, [](const Frame& frame) { return diagnose::is_language_support(frame) || is_fatal_logging(frame); });
  if (first != stack.frames.end()) stack.frames.erase(stack.frames.begin(), first);
  return stack;
}

// A helper that throws is the top of many different bugs, so a root also has the destructor that the crash came out
// of, and the function that its thread began with.
Problem crash_at(const CallSite& crash, const Stack& site) {
  const Stack stack = from_the_program(crash.stack);
  const Frame& top = stack.frames.at(0);
  const auto destructor = std::ranges::find_if(stack.frames, diagnose::is_destructor);
  const auto is_in = [&](std::string_view name) {
    return std::ranges::any_of(crash.stack.frames, [&](const Frame& frame) { return frame.function.contains(name); });
  };
  const auto outermost = std::find_if_not(stack.frames.rbegin(), stack.frames.rend(), diagnose::is_language_support);
  const bool is_in_worker = crash.thread != "main" && outermost != stack.frames.rend();
  // Wherever it is thrown, the one missing handler is the bug. The unwinder is on the stack only if something, such as
  // a destructor, stood in its way.
  if (is_in("std::terminate") && is_in("throw") && !is_in("_Unwind_") && destructor == stack.frames.end()) {
    const std::string key = "an exception that nothing catches leaves " +
                            (is_in_worker ? "the thread of " + function_of(&*outermost) : "main");
    return {"crashed", key, "", key, key, kept_frames(stack)};
  }
  std::string context =
      destructor == stack.frames.end() || &*destructor == &top ? "" : ", under " + function_of(&*destructor);
  if (is_in_worker && &*outermost != &top) context += ", on the thread of " + function_of(&*outermost);

  const std::string signal = diagnose::signal_name(crash.code), key = signal + " in " + function_of(&top) + context;
  if (const Frame* own = own_frame(stack); !is_own(top) && is_own(*own))
    context += ", from " + diagnose::location_of(*own);
  // A macro that aborts on the line of each failing call is one habit, not a bug for each line.
  const bool is_own_check = std::ranges::any_of(site.frames, [&](const Frame& frame) {
    return !top.file.empty() && frame.file == top.file && frame.line == top.line;
  });
  return {"crashed", fmt::format("{} at {}{}", signal, diagnose::describe(top), context),
          "",        is_own_check ? key : key + diagnose::location_of(top),
          key,       kept_frames(stack)};
}

Problem crash_problem(const Trial& trial, const Death& death, const Stack& site) {
  const auto crash = std::ranges::find_if(trial.crashes, [&](const CallSite& each) {
    return (death.pid == 0 || each.pid == death.pid) && !each.stack.frames.empty();
  });
  if (crash != trial.crashes.end()) return crash_at(*crash, site);
  const std::string key = diagnose::signal_name(death.signal) + " after a fault in " + function_of(site);
  return {"crashed", key, "Its stack could not be taken.", key, key};
}

Problem hang_problem(const Trial& trial, const Stack& site) {
  // The process that met the fault says more than a parent that only waits for it.
  const int pid = trial.run.first_failure ? trial.run.first_failure->pid : 0;
  const auto rank = [&](const CallSite& thread) {
    return std::tuple(thread.stack.frames.empty(), thread.pid != pid, thread.thread != "main");
  };
  const auto stuck = std::ranges::min_element(trial.stuck, {}, rank);
  const auto storm =
      std::ranges::find(trial.run.findings, "respawn-storm", [](const auto& finding) { return finding.cause->name; });
  if (storm != trial.run.findings.end())
    return {"hung",
            "its workers die and are replaced without end",
            storm->evidence.at(0),
            "storm",
            "storm",
            kept_frames(storm->failed.stack)};
  if (stuck == trial.stuck.end() || stuck->stack.frames.empty()) {
    const std::string key = "stuck after a fault in " + function_of(site);
    return {"hung", key, "Its stack could not be taken.", key, key};
  }
  // A loop is caught on any of its lines, so only the function counts.
  const Stack stack = from_the_program(stuck->stack);
  const std::string key = "stuck in " + function_of(stack);
  return {"hung", "stuck at " + diagnose::describe(*own_frame(stack)), "", key, key, kept_frames(stack)};
}

size_t count_crashes(const diagnose::RunResult& run, int signal) {
  return std::ranges::count(run.deaths, signal, &Death::signal);
}

}  // namespace

CaseJudge::CaseJudge(const Reference& reference, const Report& report) : reference_(reference), report_(report) {
  const std::string& pattern = report.settings.expect_error;
  if (pattern.contains("\\d")) throw faults::BadInput("--expect-error is a POSIX expression: write [0-9] for \\d");
  if (const int error = regcomp(&expected_error_, pattern.c_str(), REG_EXTENDED | REG_NEWLINE | REG_NOSUB)) {
    std::array<char, 200> why{};
    regerror(error, &expected_error_, why.data(), why.size());
    throw faults::BadInput(fmt::format("--expect-error '{}': {}", pattern, why.data()));
  }
}

CaseJudge::~CaseJudge() { regfree(&expected_error_); }

// A clean run may have deaths of its own, as death tests do.
std::optional<Death> CaseJudge::new_crash(const Trial& trial) const {
  std::optional<Death> found;
  for (const Death& death : trial.run.deaths) {
    if (!record::is_crash(death.signal) || (found && (found->saw_cuda_error || !death.saw_cuda_error))) continue;
    if (death.is_root || count_crashes(trial.run, death.signal) > count_crashes(reference_.latest().run, death.signal))
      found = death;
  }
  return found;
}

bool CaseJudge::has_new_failed_child(const Trial& trial) const {
  const auto count = [](const diagnose::RunResult& run) {
    return std::ranges::count_if(run.deaths, [](const Death& death) { return death.saw_cuda_error; });
  };
  return count(trial.run) > count(reference_.latest().run);
}

bool CaseJudge::was_disturbed(const Trial& trial) const {
  const std::optional<CallSite>&first = trial.run.first_failure, &clean = reference_.latest().run.first_failure;
  if (trial.run.rules.at(0).fired == 0 && trial.run.program_exit != 0) return true;
  return first && first->rule.empty() && !(clean && clean->code == first->code);
}

void CaseJudge::judge_success(const Trial& trial, const Stack& site, Case& each) const {
  const std::string function = function_of(site);
  const std::string call = each.site.substr(0, each.site.find(' '));
  const std::optional<Reference::Difference> difference = reference_.compare(trial, report_.settings);
  const bool child_failed = has_new_failed_child(trial), was_seen = trial.run.rules.at(0).seen > 0;
  // Nothing goes on without its memory, so one failed allocation and a right result mean a second try, however quiet.
  const uint64_t site_id = std::stoull(each.site_id, nullptr, 16);
  const bool was_retried = trial.run.failed_calls == 1 &&
                           api::info(reference_.sites().at(site_id).entry).call_class == api::CallClass::alloc;
  each.verdict = name_of(child_failed                 ? Verdict::reported
                         : trial.run.failed_calls > 0 ? Verdict::recovered
                                                      : Verdict::passed);

  if (difference) {
    const std::string key = function + ": " + difference->what;
    each.problem = {child_failed ? "ignored-error" : "wrong-result",
                    fmt::format("after a fault in {}, it exits 0 {} {}", function,
                                child_failed ? "though a child failed and" : "but", difference->what),
                    difference->detail, key, key};
    each.problem.missing_line = difference->missing_line;
    if (!child_failed) each.verdict = each.problem.kind, each.reason = difference->what;
  } else if (const Holding leak = reference_.leak_of(trial); leak.bytes > 0 && !child_failed) {
    const Frame* own = own_frame(leak.stack);
    std::string place = own ? diagnose::describe(*own) : function_of(own);
    // Most programs allocate through one helper, so its caller tells the leaks apart.
    const Frame* end = leak.stack.frames.data() + leak.stack.frames.size();
    if (const Frame* caller = own ? std::find_if(own + 1, end, diagnose::is_own) : end; caller != end)
      place += ", called at " + diagnose::location_of(*caller) + ",";
    each.problem = {"leak",
                    fmt::format("memory from {} is never freed", place),
                    fmt::format("It leaks {}.", diagnose::size_text(leak.bytes)),
                    place,
                    function_of(leak.stack),
                    kept_frames(leak.stack)};
  } else if (was_seen && !child_failed && !trial.only_releases_failed && !was_retried &&
             reference_.new_lines(trial).empty() && !reference_.took_another_path(trial, site_id)) {
    each.problem = {"ignored-error", fmt::format("the error of {} changes nothing", each.site),
                    "It says nothing, makes the same calls, and exits 0.", each.site, call + " in " + function};
  }
}

void CaseJudge::judge(const Trial& trial, Case& each) const {
  constexpr size_t kKept = 600, kKeptForAProblem = 4000;
  const diagnose::RunResult& run = trial.run;
  const Stack& site = reference_.sites().at(std::stoull(each.site_id, nullptr, 16)).stack;
  each.reason = run.reason, each.seconds = run.seconds, each.timeline = run.timeline, each.problem = {};
  each.leaked_bytes = 0;

  if (run.harness_fell_short) {
    each.verdict = name_of(Verdict::inconclusive);
  } else if (run.rules.at(0).fired == 0) {
    each.verdict = kNotReached, each.reason = "this run did not make that visit";
  } else if (const std::optional<Death> death = new_crash(trial)) {
    each.problem = crash_problem(trial, *death, site), each.verdict = each.problem.kind;
  } else if (run.timed_out) {
    each.problem = hang_problem(trial, site), each.verdict = each.problem.kind;
  } else if (run.program_exit == 0) {
    each.leaked_bytes = reference_.leak_of(trial).bytes;
    judge_success(trial, site, each);
  } else {
    each.leaked_bytes = reference_.leak_of(trial).bytes;
    each.verdict = name_of(Verdict::reported);
    std::string said = report_.settings.expect_error.empty() ? "" : reference_.new_lines(trial);
    std::ranges::replace(said, '\0', ' ');
    if (!report_.settings.expect_error.empty() && regexec(&expected_error_, said.c_str(), 0, nullptr, 0) != 0) {
      const std::string key =
          fmt::format("after a fault in {}, it fails without the expected error", function_of(site));
      each.problem = {"wrong-result", key, "", key, key};
      each.verdict = each.problem.kind, each.reason += ", and printed nothing that --expect-error matches";
    }
  }
  const size_t kept = each.problem.kind.empty() ? kKept : kKeptForAProblem;
  each.standard_output = end_of(trial.standard_output, kept), each.standard_error = end_of(trial.standard_error, kept);
}

}  // namespace faultline::sweep
