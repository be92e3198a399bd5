// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/command.h"
#include "commands.h"

int main(int argc, char** argv) {
  return pmc::cli::run_program("pmcctl", "Controls the pmcd profiler and asks it questions.", argc, argv,
                               pmc::pmcctl::add_commands);
}
