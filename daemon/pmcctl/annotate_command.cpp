// SPDX-License-Identifier: GPL-2.0-or-later
#include <memory>

#include "base/cli/command.h"
#include "base/os/clock.h"
#include "base/text/quantity.h"
#include "pmcctl/table_flags.h"
#include "present/annotate/request.h"

namespace pmc::pmcctl {
namespace {

struct AnnotateFlags {
  TableFlags table;
  std::string function;
  std::optional<std::uint64_t> start;
  std::vector<std::string> source_dirs;
  std::string syntax = "att";
  bool whole = false;
  bool hits = false;
};

int annotate_function(const AnnotateFlags& flags) {
  const present::Export listing = present::annotate(
      flags.table.request().selection, os::wall_now(),
      {.function = flags.function,
       .start = flags.start,
       .source_dirs = flags.source_dirs,
       .intel = flags.syntax == "intel"},
      flags.table.format(), {.width = flags.table.width(), .whole = flags.whole, .hits = flags.hits});
  cli::print(listing.bytes);
  if (!flags.table.format().shows_warnings) std::ranges::for_each(listing.messages, cli::tell);
  return 0;
}

}  // namespace

void add_annotate_command(cli::Command& program) {
  const auto flags = std::make_shared<AnnotateFlags>();
  cli::Command command =
      program.subcommand("annotate", "Show a function's source and instructions, with their events");
  command.argument("FUNCTION", "Its name, as report --by function shows it", flags->function, true);
  flags->table.query.declare_selection(command);
  command.option("--start", "OFFSET", "Of several functions with that name, the one that starts here",
                 [&start = flags->start](const std::string& offset) { start = text::parse_count(offset); });
  command.option("--source-dir", "DIR", "Look here first for source files; may repeat", flags->source_dirs);
  command.choice("--syntax", {"att", "intel"}, "How to spell x86 instructions (att)", flags->syntax);
  command.flag("--whole", flags->whole, "Also list long stretches of code without samples");
  command.flag("--hits", flags->hits, "Show numbers of samples, not percentages");
  flags->table.declare(command, present::formats_with(&present::OutputFormat::annotation));
  command.examples(
      "  pmcctl annotate solve --since 15m\n"
      "  pmcctl annotate 'Matrix::multiply' --event cycles,dcache-miss --source-dir ~/src/solver\n"
      "  pmcctl annotate main --module solver --format json");
  command.action([flags] { return annotate_function(*flags); });
}

}  // namespace pmc::pmcctl
