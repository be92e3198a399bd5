// SPDX-License-Identifier: GPL-2.0-or-later
#include <memory>

#include "base/cli/command.h"
#include "base/os/clock.h"
#include "base/text/quantity.h"
#include "pmcctl/table_flags.h"
#include "present/annotate/listing.h"
#include "query/matcher.h"
#include "query/namesakes.h"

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
  query::Selection selection = flags.table.request().selection;
  if (selection.filter.patterns.contains("function")) {
    throw UsageError("annotate takes no --function", "name the function once, as its argument");
  }
  const std::string typed_filter = query::describe(selection.filter);
  selection.filter.bucket = 1;
  selection.filter.patterns["function"] = {query::without_tag(flags.function)};
  query::History history(selection, os::wall_now());
  query::FoundFunction found = query::find_function(history, flags.function, flags.start);
  found.overview.filter = typed_filter;

  const auto syntax = flags.syntax == "intel" ? present::Syntax::intel : present::Syntax::att;
  const present::Listing listing =
      present::make_listing(found.samples, {selection.debug_dirs, flags.source_dirs, syntax});
  if (!listing.refusal.empty()) {
    throw Error(listing.refusal +
                (found.others.empty() ? "" : ", or choose another with " + found.others.front().flags));
  }
  cli::print(flags.table.format().annotation(
      found, listing, {.width = flags.table.width(), .whole = flags.whole, .hits = flags.hits}));
  if (!flags.table.format().shows_warnings) std::ranges::for_each(listing.warnings, cli::tell);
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
