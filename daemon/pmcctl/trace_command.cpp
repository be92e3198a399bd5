// SPDX-License-Identifier: GPL-2.0-or-later
#include <memory>

#include "cli/command.h"
#include "os/output.h"
#include "raw/trace_table.h"
#include "service/recording.h"

namespace pmc::pmcctl {
namespace {

struct TraceFlags {
  std::string file = "-";
  std::string format = "csv";
  service::Options options;
  service::Subject subject;
};

os::Ending trace(TraceFlags& flags) {
  constexpr Nanos kRowsAppearWithin = 250 * kMillisecond;
  service::Options& options = flags.options;
  if (options.request.events.empty()) options.request.events = {"cycles,instructions"};
  options.request.purpose = events::Purpose::trace;
  options.keep_rows = true;
  options.window = kRowsAppearWithin;
  flags.subject.stdout_is_ours = flags.file == "-";

  os::Output output(flags.file, os::Output::Readers::owner);
  service::Recording recording(options, flags.subject);
  for (const std::string& line : service::warnings_of(recording.run())) cli::tell(line);
  raw::TraceTable table(
      recording.events(), recording.counts_per_cpu(),
      flags.format == "csv" ? raw::TraceTable::Format::csv : raw::TraceTable::Format::json_lines);
  return recording.sample({.sink =
                               [&](Tally& tally) {
                                 output.write(table.rows(tally));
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
  service::add_sampling_flags(command, flags->options);
  service::add_subject_flags(command, flags->subject);
  command.examples(
      "  pmcctl trace -e instructions,cycles,dcache-miss -c 10M -o phases.csv -- ./solver\n"
      "  pmcctl trace -a -e cycles,instructions -c 100M --format json --duration 5s");
  command.action([flags] { return trace(*flags).pass_on(); });
}

}  // namespace pmc::pmcctl
