// SPDX-License-Identifier: GPL-2.0-or-later
#include <fmt/core.h>

#include "base/cli/command.h"
#include "base/os/stall.h"
#include "base/text/quantity.h"
#include "pmcctl/recording.h"
#include "present/run_reports.h"
#include "store/archive.h"
#include "store/raw/raw_writer.h"

namespace pmc::pmcctl {
namespace {

constexpr std::uint64_t kMostRuns = 1000;

struct RecordFlags {
  std::string dir;
  std::string raw;
  std::uint64_t runs = 1;
  collect::Options options;
  Subject subject;
};

/// Rewrites one line of the terminal, unless there is none or we are a job in its background.
void show_on_terminal(const std::string& line) {
  if (tcgetpgrp(STDERR_FILENO) == getpgrp()) os::offer_to_reader(STDERR_FILENO, "\r\x1b[K" + line + "\r");
}

void show_progress(Nanos elapsed, const collect::Totals& totals) {
  show_on_terminal(fmt::format("recording: {}, {} samples, {} lost", text::format_duration(elapsed),
                               totals.samples, totals.all_lost()));
}

/// Throws Error if samples did not reach the store.
void finish_archive(store::Archive& archive) {
  for (const std::string& repair : archive.take_repairs()) cli::tell(repair);
  const store::Health health = archive.health();
  if (health.windows_dropped > 0) {
    archive.writer().end_run();
    throw Error(fmt::format("{} samples could not be stored: {}", health.samples_dropped,
                            health.problem.empty() ? "the disk was full for a while" : health.problem));
  }
  archive.end();
}

/// The raw stream. Beside a store, its failure waits for the end, so that the store is whole.
class StreamCopy {
 public:
  StreamCopy(const std::string& path, bool beside_store) : writer_(path), beside_store_(beside_store) {}

  void attempt(const std::function<void(raw::Writer&)>& write) {
    if (failure_) return;
    try {
      write(writer_);
    } catch (const Error&) {
      if (!beside_store_) throw;
      failure_ = std::current_exception();
    }
  }

  void finish() {
    if (failure_) std::rethrow_exception(failure_);
    writer_.finish();
  }

 private:
  raw::Writer writer_;
  bool beside_store_;
  std::exception_ptr failure_;
};

/// One run. The first opens the archive.
os::Ending record_run(const RecordFlags& flags, std::optional<store::Archive>& archive) {
  std::optional<StreamCopy> stream;
  if (!flags.raw.empty()) stream.emplace(flags.raw, !flags.dir.empty());
  Recording recording(flags.options, flags.subject);
  const Run& run = recording.run();
  if (!archive) {
    if (!flags.dir.empty()) archive.emplace(flags.dir, store::Limits::none(), present::run_reports);
    if (recording.counts_per_cpu()) cli::tell(collect::describe_choice(run) + ": " + run.reason);
    for (const std::string& line : collect::warnings_of(run)) cli::tell(line);
  }
  if (archive) {
    archive->begin(run);
    try {
      recording.take_markers_at(archive->dir());
    } catch (const Error& error) {
      // Some of those filesystems cannot hold a socket. The command's own markers go by another.
      if (store::filesystem_of(archive->dir()).sharing == store::Sharing::none) throw;
      cli::tell(std::string("pmcctl mark will not reach this recording: ") + error.what());
    }
  }

  Recording::Hooks hooks;
  if (archive) hooks.builds = archive->builds();
  hooks.begun = [&] {
    if (stream) stream->attempt([&](raw::Writer& writer) { writer.begin(run); });
  };
  hooks.sink = [&](Tally& tally) {
    if (archive) archive->append(tally.window);
    if (stream) stream->attempt([&](raw::Writer& writer) { writer.write(tally.window, tally.rows); });
    return !archive || archive->health().windows_dropped == 0;
  };
  // A command has the terminal to itself.
  if (flags.subject.command.empty()) {
    hooks.progress = show_progress;
    hooks.ended = [] { show_on_terminal(""); };
  }
  const os::Ending ending = recording.sample(hooks);
  if (archive) finish_archive(*archive);
  if (stream) stream->finish();
  return ending;
}

os::Ending record(RecordFlags& flags) {
  const bool streaming = !flags.raw.empty();
  if (flags.runs > 1 && flags.subject.command.empty()) {
    throw UsageError("--repeat needs a command to repeat", "add one after --");
  }
  if (flags.runs > 1 && streaming) {
    throw UsageError("--raw takes one run at a time", "leave out --repeat or --raw");
  }
  if (!streaming && flags.dir.empty()) flags.dir = cli::kDefaultDir;
  flags.options.keep_rows = streaming;
  flags.options.grace = collect::kRecordingGrace;
  if (streaming && !flags.options.window) flags.options.window = kSecond;
  flags.subject.stdout_is_ours = flags.raw == "-";

  std::optional<store::Archive> archive;
  os::Ending ending = record_run(flags, archive);
  for (std::uint64_t done = 1; done < flags.runs; ++done) {
    if (ending.status != 0 || ending.asked_to_stop) {
      cli::tell(fmt::format("stopped after run {} of {}, which {}", done, flags.runs,
                            ending.asked_to_stop ? "was interrupted" : "failed"));
      break;
    }
    ending = record_run(flags, archive);
  }
  if (archive) cli::tell("to see them: pmcctl report --dir " + flags.dir);
  return ending;
}

}  // namespace

void add_record_command(cli::Command& program) {
  const auto flags = std::make_shared<RecordFlags>();
  cli::Command command =
      program.subcommand("record", "Sample a command, a process or the machine, with no daemon");
  command.option("-o,--output,--dir", "DIR", "The store to write (/var/lib/pmcd)", flags->dir);
  command.option("--raw", "FILE", "Write every sample to this file; - for standard output", flags->raw);
  command.option(
      "--repeat", "N", "Run the command N times, so that diff knows its noise (1)",
      [flags](const std::string& typed) { flags->runs = collect::count_between(typed, 1, kMostRuns); });
  flags->options.stacks.mode = source::StackSettings::Mode::unwind;
  collect::add_sampling_flags(command, flags->options);
  collect::add_window_flags(command, flags->options);
  add_subject_flags(command, flags->subject);
  command.examples(
      "  pmcctl record -o prof -- make -j8\n"
      "  pmcctl record -o base --repeat 5 -- ./benchmark\n"
      "  pmcctl record -o prof -p 1234 --duration 10s\n"
      "  pmcctl record -o prof -a -e cycles,dcache-miss      until Ctrl-C");
  command.action([flags] { return record(*flags).pass_on(); });
}

}  // namespace pmc::pmcctl
