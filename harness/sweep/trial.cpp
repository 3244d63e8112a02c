#include "sweep/trial.hpp"

#include <fmt/format.h>
#include <signal.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "loader/environment.hpp"
#include "record/stacks.hpp"
#include "scenario/drill.hpp"
#include "supervise/installation.hpp"
#include "supervise/shared_memory.hpp"

namespace faultline::sweep {
namespace {

namespace fs = std::filesystem;
using record::EventKind;

// Devices, the run's own files and the driver's cache of compiled code are safe to share.
bool is_shared(const std::string& path, const fs::path& run_folder) {
  if (path.starts_with("/dev/shm/")) return true;
  return !path.starts_with("/dev/") && !path.starts_with("/proc/") && !path.starts_with("/sys/") &&
         !path.starts_with(run_folder.string()) && !path.contains("/.nv/");
}

bool is_release(const diagnose::CallSite& site) {
  const std::string& call = site.call();
  return call.contains("Free") || call.contains("Destroy") || call.ends_with("Unregister") ||
         call.ends_with("Release") || call.ends_with("Unmap") || site.stack.is_in_exit;
}

// Runs the user's check beside the ended run, with the program's output on its standard input and its TMPDIR.
void verify(const std::string& command, const supervise::RunSpec& spec, const supervise::Live& live,
            scenario::StepOutcome& outcome) {
  const record::Summary& summary = live.record.header().summary;
  while (!summary.complete && kill(live.keeper, 0) == 0) usleep(500);
  if (summary.root_status != 0 || summary.timed_out || summary.stop_signal != 0) return;
  const fs::path output = live.folder / "standard-output";
  std::ofstream(output) << live.output.standard_output.text();
  constexpr double kLimit = 600;
  const scenario::DrillStep step{
      .action = scenario::DrillStep::run,
      .command = {"sh", "-c", "exec <\"$0\"; export TMPDIR=\"$1\"\n" + command, output,
                  supervise::with_temporary_folder(std::string(supervise::kTemporaryFolderMark), live.folder)},
      .program = "/bin/sh",
      .limit = kLimit};
  scenario::take_steps({step}, spec, live, &outcome);
}

}  // namespace

std::optional<uint64_t> hash_file(const fs::path& path) {
  std::error_code ignored;
  std::ifstream file(path, std::ios::binary);
  if (!fs::is_regular_file(path, ignored) || !file) return std::nullopt;
  uint64_t hash = 0;
  std::vector<uint64_t> words(1 << 13);
  while (file) {
    std::ranges::fill(words, 0);
    file.read(reinterpret_cast<char*>(words.data()), static_cast<std::streamsize>(words.size() * sizeof hash));
    hash = record::mix(hash, file.gcount());
    for (const uint64_t word : std::span(words).first((file.gcount() + 7) / 8)) hash = record::mix(hash, word);
  }
  return hash;
}

supervise::RunSpec spec_of(const Settings& settings) {
  supervise::RunSpec spec{.command = settings.command};
  spec.program = supervise::find_program(spec.command[0], ".", supervise::search_path({}));
  spec.driver =
      supervise::choose_driver(settings.gpu == "real" ? supervise::GpuChoice::real : supervise::GpuChoice::virtual_gpu);
  spec.gpu = {.skip_kernels = settings.skip_kernels,
              .devices = settings.devices,
              .architecture = settings.arch,
              .memory = settings.memory};
  spec.attended = false, spec.surveys = spec.has_own_temporary_folder = true;
  spec.variables = settings.environment;
  // A set's order decides which calls are made from where, and Python would draw it anew in each run.
  spec.variables.emplace("PYTHONHASHSEED", "0");
  return spec;
}

Runner::Runner(const Settings& settings) : settings_(settings), base_(spec_of(settings)) {}

Trial Runner::observe(const supervise::Finished& finished, bool is_clean) {
  const diagnose::Evidence evidence(finished.record, symbolizer_);
  const record::Header& header = finished.record.header();
  Trial trial{judge(evidence, allowances), finished.output.standard_output.text(),
              finished.output.standard_error.text(), finished.output.standard_output.was_cut()};
  // A shell or a launcher forks too, but nothing in it would ever initialise CUDA.
  std::set<uint32_t> cuda_images;
  for (const record::Event* process : evidence.events(EventKind::process)) cuda_images.insert(process->data.image);
  for (const record::Event* event : evidence.events(EventKind::site)) {
    const record::EventData& site = event->data;
    const bool is_fork = (site.circumstances & record::kAtFork) && cuda_images.contains(site.image);
    if (event->count == 0 || (site.code != 0 && !is_fork)) continue;
    trial.sites[site.amount] = {
        site.entry,         event->count, event->first_visit_after_launch,
        trial.sites.size(), is_fork,      is_clean ? evidence.stack(site.stack) : diagnose::Stack()};
  }
  for (const record::Event* holder : evidence.events(EventKind::holder)) {
    Holding& holding = trial.held_at_end[holder->data.amount];
    if ((holding.bytes += holder->count) > 0 && !is_clean) holding.stack = evidence.stack(holder->data.stack);
  }
  for (const record::Event* event : evidence.events(EventKind::wrote)) {
    const std::string path = fs::path(finished.record.blob(event->data.text)).lexically_normal();
    if (is_shared(path, finished.folder)) trial.written.insert(path);
  }
  for (const record::Event* event : evidence.events(EventKind::crash))
    trial.crashes.push_back(evidence.site(event->data));
  for (const record::Event* event : evidence.events(EventKind::stuck)) {
    if (event->data.circumstances & record::kAtEnd) trial.stuck.push_back(evidence.site(event->data));
  }
  bool is_lost = false;
  for (const record::Event* event : evidence.events(EventKind::failure)) {
    const bool releases = is_release(evidence.site(event->data));
    trial.only_releases_failed &= releases;
    if (is_lost && releases) trial.gave_up_device = false;
    if (!is_lost && (event->data.circumstances & record::kLasting)) is_lost = trial.gave_up_device = true;
  }
  for (const std::string& name : settings_.outputs)
    trial.outputs.push_back(hash_file(supervise::with_temporary_folder(name, finished.folder)));
  trial.peak_bytes = header.peak_bytes, trial.free_bytes = header.free_bytes_at_start;
  trial.processes = evidence.events(EventKind::init).size();
  return trial;
}

void Runner::run(const std::vector<Attempt>& attempts, size_t jobs,
                 const std::function<void(size_t, Trial)>& on_finished, const std::function<bool()>& may_start) {
  if (stop_signal != 0) return;
  const supervise::SharedMemory<scenario::StepOutcome> verified(attempts.size());
  const auto next = [&](size_t index) -> std::optional<supervise::RunSpec> {
    if (index == attempts.size() || (may_start && !may_start())) return std::nullopt;
    const Attempt& attempt = attempts[index];
    supervise::RunSpec spec = base_;
    spec.timeout = attempt.timeout, spec.traces_crashes = attempt.traces_crashes;
    if (attempt.rule.empty()) {
      const char* preloaded = std::getenv("LD_PRELOAD");
      spec.variables["LD_PRELOAD"] = fmt::format("{}:{}", preloaded ? preloaded : "", loader::kWrittenFilesName);
    } else {
      spec.rules = {faults::parse_rule(attempt.rule)};
      // A case that writes nothing must not pass on an earlier run's file. Only what a clean run wrote is removed.
      for (const std::string& name : settings_.outputs) unlink(name.c_str());
    }
    if (!settings_.verify.empty())
      spec.companion = [&, index](const supervise::Live& live) {
        verify(settings_.verify, base_, live, verified[index]);
      };
    return spec;
  };
  stop_signal = supervise::run_each(next, jobs, [&](size_t index, const supervise::Finished& finished) {
    if (finished.record.header().summary.stop_signal != 0) return;
    Trial trial = observe(finished, attempts[index].rule.empty());
    if (verified[index].state == scenario::StepOutcome::failed) trial.verify_complaint = verified[index].problem.data();
    on_finished(index, std::move(trial));
  });
}

}  // namespace faultline::sweep
