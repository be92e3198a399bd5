// SPDX-License-Identifier: GPL-2.0-or-later
#include <memory>

#include "base/os/clock.h"
#include "pmcctl/table_flags.h"

namespace pmc::pmcctl {

void add_explain_command(cli::Command& program) {
  const auto flags = std::make_shared<TableFlags>();
  cli::Command command = program.subcommand("explain", "Say why each hot function is slow, after -e topdown");
  flags->query.declare_explain(command);
  flags->declare(command, present::formats_with(&present::OutputFormat::explanation));
  command.examples(
      "  pmcctl record -e topdown -o prof -- ./server\n"
      "  pmcctl explain --dir prof\n"
      "  pmcctl explain --since 03:10 --until 03:20 --process postgres\n"
      "  pmcctl explain --function 'hash_*' --under ExecScan --format json");
  command.action([flags] {
    const query::Explanation explanation = query::make_explanation(flags->request(), os::wall_now());
    cli::print(flags->format().explanation(explanation, {flags->width()}));
    if (!flags->format().shows_warnings) std::ranges::for_each(explanation.overview.warnings, cli::tell);
    return EXIT_SUCCESS;
  });
}

}  // namespace pmc::pmcctl
