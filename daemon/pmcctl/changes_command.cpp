// SPDX-License-Identifier: GPL-2.0-or-later
#include <memory>

#include "base/os/clock.h"
#include "pmcctl/table_flags.h"

namespace pmc::pmcctl {

void add_changes_command(cli::Command& program) {
  const auto flags = std::make_shared<TableFlags>();
  cli::Command command = program.subcommand("changes", "Find the moments at which rates stepped");
  flags->query.declare_changes(command);
  flags->declare(command, present::formats_with(&present::OutputFormat::changes));
  command.examples(
      "  pmcctl changes --since yesterday\n"
      "  pmcctl changes --by container\n"
      "  pmcctl changes --process postgres --under ExecScan");
  command.action([flags] {
    const query::Changes changes = query::make_changes(flags->request(), os::wall_now());
    cli::print(flags->format().changes(changes, {flags->width()}));
    if (!flags->format().shows_warnings) std::ranges::for_each(changes.overview.warnings, cli::tell);
    return EXIT_SUCCESS;
  });
}

}  // namespace pmc::pmcctl
