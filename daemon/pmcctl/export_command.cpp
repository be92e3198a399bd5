// SPDX-License-Identifier: GPL-2.0-or-later
#include <unistd.h>

#include <csignal>
#include <memory>

#include "base/cli/command.h"
#include "base/os/clock.h"
#include "base/os/output.h"
#include "present/format.h"
#include "query/request_parser.h"

namespace pmc::pmcctl {
namespace {

using present::OutputFormat;

struct ExportFlags {
  query::RequestParser query;
  std::string format;
  std::string output = "-";
  bool hits = false;
};

/// "folded, pprof or html".
std::string alternatives(const std::vector<std::string>& names) {
  std::string words = names.front();
  for (const std::string& name : std::span(names).subspan(1))
    words += (&name == &names.back() ? " or " : ", ") + name;
  return words;
}

const OutputFormat& export_format(const ExportFlags& flags) {
  if (!flags.format.empty()) return present::format_named(flags.format);
  for (const OutputFormat& format : present::output_formats()) {
    for (const std::string_view ending : format.endings) {
      if (!ending.empty() && flags.output.ends_with(ending)) return format;
    }
  }
  throw UsageError("no format is given",
                   "add --format " + alternatives(present::formats_with(&OutputFormat::stacks)));
}

void check_export(const ExportFlags& flags, const query::Request& request, const OutputFormat& format) {
  const std::string name(format.name);
  if (request.base && !format.holds_base) {
    const std::string others = alternatives(present::formats_with(&OutputFormat::holds_base));
    throw UsageError("only " + others + " can hold a base",
                     "export each side by itself, or use --format " + others);
  }
  if (flags.hits && !format.one_count) {
    throw UsageError(name + " holds the numbers of samples anyway", "leave --hits out");
  }
  if (format.binary && flags.output == "-" && isatty(STDOUT_FILENO) != 0) {
    throw UsageError(name + " is not for a terminal", "give -o FILE, or redirect the output");
  }
}

int export_stacks(const ExportFlags& flags) {
  const OutputFormat& format = export_format(flags);
  query::Request request = flags.query.finish();
  request.set_for_people(format.is_page);
  check_export(flags, request, format);
  std::signal(SIGXFSZ, SIG_IGN);  // Or a limit on size would leave an unfinished file behind.
  os::Output output(flags.output, os::Output::Readers::owner);
  const WallTime time = os::wall_now();
  std::optional<query::History> base;
  if (request.base) base.emplace(*request.base, time);
  query::History history(request.selection, time);
  const present::Export result =
      format.stacks(history, {request.shape, request.breakdown.limit, base ? &*base : nullptr, flags.hits});
  output.write(result.bytes);
  for (const std::string& message : result.messages) cli::tell(message);
  return 0;
}

}  // namespace

void add_export_command(cli::Command& program) {
  const auto flags = std::make_shared<ExportFlags>();
  cli::Command command = program.subcommand("export", "Write a flame graph's page, pprof or folded stacks");
  command.choice("--format", present::formats_with(&OutputFormat::stacks),
                 "What to write (by the file's ending)", flags->format);
  command.option("-o,--output", "FILE", "Where to write it (standard output)", cli::non_empty(flags->output));
  flags->query.declare_selection(command);
  flags->query.declare_stacks(command, "process");
  command.flag("--hits", flags->hits, "In folded stacks, count samples and not events");
  flags->query.declare_base(command);
  command.examples(
      "  pmcctl export --since 1h -o last-hour.html\n"
      "  pmcctl export --since mark:deploy --base-until mark:deploy -o deploy.html\n"
      "  pmcctl export --event cycles --by line -o cycles.pprof\n"
      "  pmcctl export --format folded --by container,process | flamegraph.pl > flames.svg");
  command.action([flags] { return export_stacks(*flags); });
}

}  // namespace pmc::pmcctl
