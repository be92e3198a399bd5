// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/cli/command.h"
#include "code/symbolizer.h"
#include "commands.h"
#include "web/site/routes.h"

namespace {

void define_pmcctl(pmc::cli::Command& program) {
  pmc::pmcctl::add_commands(program);
  program.examples(
      "  pmcctl record -o prof -- make -j8     then: pmcctl report --dir prof\n"
      "  pmcctl report --since 15m             from the daemon's history\n"
      "  pmcctl report --help                  each command has its own");
  program.manual(1, {{"DESCRIPTION",
                      "pmcctl controls the daemon pmcd, reads the history that it keeps, and can sample by "
                      "itself. Results go to standard output and messages to standard error."},
                     {"EXIT STATUS",
                      "0 on success, 1 on failure, 2 for wrong usage. A command that runs another one exits "
                      "with that one's status."},
                     {"SEE ALSO", "pmcd(8), and the manual in /usr/share/doc/pmcsample"}});
}

}  // namespace

int main(int argc, char** argv) {
  pmc::web::answer_if_query_process(argc, argv);
  pmc::code::allow_large_queries();
  return pmc::cli::run_program("pmcctl", "Controls the pmcd profiler and asks it questions.", argc, argv,
                               define_pmcctl);
}
