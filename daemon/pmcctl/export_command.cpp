// SPDX-License-Identifier: GPL-2.0-or-later
#include <unistd.h>

#include <memory>

#include <csignal>

#include "base/cli/command.h"
#include "base/os/clock.h"
#include "base/os/output.h"
#include "pmcctl/base_flags.h"
#include "present/folded.h"
#include "present/html.h"
#include "present/pprof.h"

namespace pmc::pmcctl {
namespace {

struct ExportFlags {
  QueryFlags query;
  BaseFlags base;
  std::string format;
  std::string output = "-";
  bool hits = false;
};

std::string export_format(const ExportFlags& flags) {
  if (!flags.format.empty()) return flags.format;
  const std::string& file = flags.output;
  if (file.ends_with(".html") || file.ends_with(".htm")) return "html";
  if (file.ends_with(".pprof") || file.ends_with(".pb.gz")) return "pprof";
  if (file.ends_with(".folded")) return "folded";
  throw UsageError("no format is given", "add --format folded, pprof or html");
}

void check_export(const ExportFlags& flags, const std::string& format) {
  if (flags.base.given() && format != "html") {
    throw UsageError("only html can hold a base", "export each side by itself, or use --format html");
  }
  if (flags.hits && format != "folded") {
    throw UsageError(format + " holds the numbers of samples anyway", "leave --hits out");
  }
  if (format != "folded" && flags.output == "-" && isatty(STDOUT_FILENO) != 0) {
    throw UsageError(format + " is not for a terminal", "give -o FILE, or redirect the output");
  }
}

present::Export exported(const ExportFlags& flags, const std::string& format) {
  const query::Breakdown breakdown = flags.query.breakdown();
  const present::ExportOptions options{query::shape_for(breakdown.by, breakdown.bucket), breakdown.limit};
  const WallTime time = os::wall_now();
  if (flags.base.given()) {
    const auto [before, after] = flags.base.sides(flags.query.selection());
    query::History base(before, time);
    query::History now(after, time);
    return present::html(now, &base, options);
  }
  query::History history(flags.query.selection(), time);
  if (format == "html") return present::html(history, nullptr, options);
  return format == "pprof" ? present::pprof(history, options) : present::folded(history, options, flags.hits);
}

int export_stacks(const ExportFlags& flags) {
  const std::string format = export_format(flags);
  check_export(flags, format);
  std::signal(SIGXFSZ, SIG_IGN);  // Or a limit on size would leave an unfinished file behind.
  os::Output output(flags.output, os::Output::Readers::owner);
  const present::Export result = exported(flags, format);
  output.write(result.bytes);
  for (const std::string& message : result.messages) cli::tell(message);
  return 0;
}

}  // namespace

void add_export_command(cli::Command& program) {
  const auto flags = std::make_shared<ExportFlags>();
  cli::Command command = program.subcommand("export", "Write a flame graph's page, pprof or folded stacks");
  command.choice("--format", {"folded", "pprof", "html"}, "What to write (by the file's ending)",
                 flags->format);
  command.option("-o,--output", "FILE", "Where to write it (standard output)", non_empty(flags->output));
  flags->query.declare_selection(command);
  flags->query.declare_stacks(command);
  command.flag("--hits", flags->hits, "In folded stacks, count samples and not events");
  flags->base.declare(command);
  command.examples(
      "  pmcctl export --since 1h -o last-hour.html\n"
      "  pmcctl export --since mark:deploy --base-until mark:deploy -o deploy.html\n"
      "  pmcctl export --event cycles --by line -o cycles.pprof\n"
      "  pmcctl export --format folded --by container,process | flamegraph.pl > flames.svg");
  command.action([flags] { return export_stacks(*flags); });
}

}  // namespace pmc::pmcctl
