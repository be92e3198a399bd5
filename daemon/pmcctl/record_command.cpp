// SPDX-License-Identifier: GPL-2.0-or-later
#include <fmt/core.h>

#include "cli/command.h"
#include "os/file.h"
#include "raw/raw_writer.h"
#include "service/archive.h"
#include "service/recording.h"
#include "text/quantity.h"

namespace pmc::pmcctl {
namespace {

struct RecordFlags {
  std::string dir;
  std::string raw;
  service::Options options;
  service::Subject subject;
};

/// Rewrites one line of the terminal.
void show_progress(Nanos elapsed, const service::Totals& totals) {
  os::write_all(STDERR_FILENO,
                fmt::format("\r\x1b[Krecording: {}, {} samples, {} lost\r", text::format_duration(elapsed),
                            totals.samples, totals.all_lost()));
}

/// Throws Error if samples did not reach the store.
void finish_archive(service::Archive& archive, const std::string& dir) {
  const store::Health health = archive.health();
  if (health.windows_dropped > 0) {
    archive.writer().end_run();
    throw Error(fmt::format("{} samples could not be stored: {}", health.samples_dropped,
                            health.problem.empty() ? "the disk was full for a while" : health.problem));
  }
  archive.end();
  cli::tell("to see them: pmcctl report --dir " + dir);
}

int record(RecordFlags& flags) {
  const bool streaming = !flags.raw.empty();
  if (!streaming && flags.dir.empty()) flags.dir = cli::kDefaultDir;
  flags.options.keep_rows = streaming;
  if (streaming && !flags.options.window) flags.options.window = kSecond;
  flags.subject.stdout_is_ours = flags.raw == "-";

  service::Recording recording(flags.options, flags.subject);
  std::optional<service::Archive> archive;
  if (!flags.dir.empty()) {
    archive.emplace(flags.dir, store::Limits::none());
    archive->begin(recording.run());
    recording.take_markers_at(archive->dir());
  }
  std::optional<raw::Writer> stream;
  if (streaming) stream.emplace(flags.raw, recording.run());
  if (recording.counts_per_cpu())
    cli::tell(service::describe_choice(recording.run()) + ": " + recording.run().reason);
  for (const std::string& line : service::warnings_of(recording.run())) cli::tell(line);

  const bool on_terminal = isatty(STDERR_FILENO) != 0;
  const service::Totals totals = recording.sample(
      [&](Tally& tally) {
        if (archive) archive->append(tally.window);
        if (stream) stream->write(tally);
      },
      on_terminal ? show_progress : nullptr);
  if (on_terminal) os::write_all(STDERR_FILENO, "\x1b[K");
  const int status = recording.finish();
  cli::tell(service::describe_totals(totals));
  if (stream) stream->finish();
  if (archive) finish_archive(*archive, flags.dir);
  return status;
}

}  // namespace

void add_record_command(cli::Command& program) {
  const auto flags = std::make_shared<RecordFlags>();
  cli::Command command =
      program.subcommand("record", "Sample a command, a process or the machine, with no daemon");
  command.option("-o,--output,--dir", "DIR", "The store to write (/var/lib/pmcd)", flags->dir);
  command.option("--raw", "FILE", "Write every sample to this file; - for standard output", flags->raw);
  flags->options.stacks.mode = source::StackSettings::Mode::unwind;
  service::add_sampling_flags(command, flags->options);
  service::add_window_flags(command, flags->options);
  service::add_subject_flags(command, flags->subject);
  command.examples(
      "  pmcctl record -o prof -- make -j8\n"
      "  pmcctl record -o prof -p 1234 --duration 10s\n"
      "  pmcctl record -o prof -a -e cycles,dcache-miss      until Ctrl-C");
  command.action([flags] { return record(*flags); });
}

}  // namespace pmc::pmcctl
