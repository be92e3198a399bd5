// SPDX-License-Identifier: GPL-2.0-or-later
// Folded stacks, as flamegraph.pl, inferno and speedscope read them: "outer;inner COUNT".
#include <map>

#include "base/text/escape.h"
#include "present/one_event.h"

namespace pmc::present {
namespace {

/// A semicolon would end the frame, and a number after a last blank would be read as a second count.
/// Some readers skip a line that starts with "#".
std::string folded_name(const query::TreeFrame& frame) {
  std::string name;
  for (const char c : text::printable(frame.label())) name += c == ';' ? "\\x3b" : std::string(1, c);
  const std::size_t before = name.find_last_not_of("0123456789.");
  if (frame.kind != query::TreeFrame::Kind::owner && before != std::string::npos && name[before] == ' ') {
    name.replace(before, 1, "\\x20");
  }
  if (name.starts_with('#')) name.replace(0, 1, "\\x23");
  return name.empty() ? "[unknown]" : name;
}

}  // namespace

Export folded(query::History& history, const ExportOptions& options) {
  const OneEvent one = read_one_event(history, options);
  std::vector<std::string> names;
  for (const query::TreeFrame& frame : one.tree.frames()) names.push_back(folded_name(frame));

  std::map<std::string, std::uint64_t> counts;
  for (const query::Leaf& leaf : one.leaves) {
    if (options.hits && leaf.amount.samples == 0) continue;
    std::string stack;
    for (const std::uint32_t frame : one.tree.trie().path(leaf.node)) {
      stack.append(stack.empty() ? "" : ";").append(names[frame]);
    }
    counts[std::move(stack)] += options.hits ? leaf.amount.samples : leaf.amount.total;
  }
  Export result{"", one.messages};
  for (const auto& [stack, count] : counts) {
    result.bytes.append(stack).append(" ").append(std::to_string(count)).append("\n");
  }
  return result;
}

}  // namespace pmc::present
