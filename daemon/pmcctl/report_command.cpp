// SPDX-License-Identifier: GPL-2.0-or-later
#include <malloc.h>

#include <memory>

#include "base/os/clock.h"
#include "base/os/heap.h"
#include "pmcctl/table_flags.h"

namespace pmc::pmcctl {
namespace {

int report(const TableFlags& flags) {
  os::keep_heap_small();
  const query::Request request = flags.request();
  // The program ends after this, and freeing each row first would take a tenth of its time.
  static const query::Profile& profile = *new query::Profile(query::make_report(request, os::wall_now()));
  malloc_trim(0);  // The output's few large buffers would not reuse what the scan has freed.
  present::OutputStyle style{flags.width(), request.breakdown.limit};
  if (request.tree) style.tree = request.tree->view;
  cli::print(flags.format().report(profile, style));
  if (!flags.format().shows_warnings) std::ranges::for_each(profile.overview.warnings, cli::tell);
  return 0;
}

}  // namespace

void add_report_command(cli::Command& program) {
  const auto flags = std::make_shared<TableFlags>();
  cli::Command command = program.subcommand("report", "Show where the events went, and at what rates");
  flags->query.declare_report(command);
  flags->declare(command, present::formats_with(&present::OutputFormat::report));
  command.examples(
      "  pmcctl report --since 15m\n"
      "  pmcctl report --since 03:10 --until 03:20 --by container,function\n"
      "  pmcctl report --zoom libc.so.6\n"
      "  pmcctl report --function memcpy --by address --bucket 4\n"
      "  pmcctl report --callers memcpy\n"
      "  pmcctl report --by branch                  after record --branches\n"
      "  pmcctl report --memory                     after record -e ibs-op, or -e mem-loads\n"
      "  pmcctl report --since yesterday --by time --step 1h --format csv");
  command.action([flags] { return report(*flags); });
}

}  // namespace pmc::pmcctl
