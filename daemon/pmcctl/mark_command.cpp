// SPDX-License-Identifier: GPL-2.0-or-later
#include <memory>

#include "base/cli/command.h"
#include "base/text/fields.h"
#include "collect/markers/sender.h"

namespace pmc::pmcctl {
namespace {

/// No word of a command line holds a zero byte.
constexpr std::string_view kNoMarkValue{"\0", 1};

struct MarkOptions {
  std::string dir = markers::default_marker_dir();
  std::string name;
  std::string value{kNoMarkValue};
};

/// A number only if it reads back the same: "007" and "1.10" stay text.
decltype(Marker::value) mark_value(const std::string& word) {
  if (word == kNoMarkValue) return std::monostate{};
  const auto number = text::as_number<std::int64_t>(word);
  if (number && std::to_string(*number) == word) return *number;
  return word;
}

}  // namespace

void add_mark_command(cli::Command& program) {
  const auto options = std::make_shared<MarkOptions>();
  cli::Command command =
      program.subcommand("mark", "Name this moment in the profile, and return when it is stored");
  command.option("--dir", "DIR", "The store (default: $PMCSAMPLE_DIR, else /var/lib/pmcd)", options->dir);
  command.argument("NAME", "Up to 64 bytes", options->name, true);
  command.argument("VALUE", "A 64-bit integer, or up to 256 bytes of text", options->value, false);
  command.examples("  pmcctl mark deploy v1.4.2\n  pmcctl report --since mark:deploy");
  command.action([options] {
    const std::string remark =
        markers::send_marker(options->dir, {.name = options->name, .value = mark_value(options->value)});
    if (!remark.empty()) cli::tell(remark);
    return 0;
  });
}

}  // namespace pmc::pmcctl
