// SPDX-License-Identifier: GPL-2.0-or-later
#include <memory>

#include "base/cli/command.h"
#include "base/os/output.h"
#include "pmcctl/recording.h"
#include "store/raw/trace_table.h"

namespace pmc::pmcctl {
namespace {

struct TraceFlags {
  std::string file = "-";
  std::string format = "csv";
  collect::Options options;
  Subject subject;
};

os::Ending trace(TraceFlags& flags) {
  constexpr Nanos kRowsAppearWithin = 250 * kMillisecond;
  collect::Options& options = flags.options;
  if (options.request.events.empty()) options.request.events = {"cycles,instructions"};
  options.request.purpose = events::Purpose::trace;
  options.keep_rows = true;
  options.window = kRowsAppearWithin;
  flags.subject.stdout_is_ours = flags.file == "-";

  os::Output output(flags.file, os::Output::Readers::owner);
  Recording recording(options, flags.subject);
  for (const std::string& line : collect::warnings_of(recording.run())) cli::tell(line);
  raw::TraceTable table(
      recording.events(), recording.counts_per_cpu(),
      flags.format == "csv" ? raw::TraceTable::Format::csv : raw::TraceTable::Format::json_lines);
  return recording.sample({.sink =
                               [&](Tally& tally) {
                                 output.write(table.rows(tally.window, tally.rows));
                                 return true;
                               },
                           .begun = [&] { output.write(table.head()); }});
}

}  // namespace

void add_trace_command(cli::Command& program) {
  const auto flags = std::make_shared<TraceFlags>();
  cli::Command command =
      program.subcommand("trace", "Stream every counter's value at each N of the first event");
  command.option("-o,--output", "FILE", "Where the rows go (standard output)", flags->file);
  command.choice("--format", {"csv", "json", "jsonl"}, "json and jsonl both give JSON Lines (csv)",
                 flags->format);
  collect::add_sampling_flags(command, flags->options);
  add_subject_flags(command, flags->subject);
  command.examples(
      "  pmcctl trace -e instructions,cycles,dcache-miss -c 10M -o phases.csv -- ./solver\n"
      "  pmcctl trace -a -e cycles,instructions -c 100M --format json --duration 5s");
  command.action([flags] { return trace(*flags).pass_on(); });
}

}  // namespace pmc::pmcctl
