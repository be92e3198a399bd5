// SPDX-License-Identifier: GPL-2.0-or-later
// Changes for people: a paragraph for each moment.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text/calendar.h"
#include "base/text/escape.h"
#include "base/text/shorten.h"
#include "present/format.h"
#include "present/text/numbers.h"
#include "present/text/text_parts.h"

namespace pmc::present {
namespace {

using Moment = std::vector<const query::RateChange*>;

std::string coincidence_words(const query::Coincidence& coincidence) {
  using enum query::Coincidence::Kind;
  constexpr std::array kWords{"the marker ", "a new build of ", "a new process, ", "the end of ",
                              "sampling began anew, as run "};
  const bool has_pid = coincidence.kind == new_process || coincidence.kind == ended_process;
  return kWords.at(static_cast<std::size_t>(coincidence.kind)) + coincidence.name +
         (coincidence.detail.empty() ? ""
                                     : fmt::format(" ({}{})", has_pid ? "pid " : "", coincidence.detail));
}

std::string moment_paragraph(const query::Keys& keys, const Moment& moment, std::size_t width) {
  const query::RateChange& largest = *moment.front();
  std::vector<Table::Column> columns{{"Before"}, {"After"}, {"Change"}};
  std::ranges::move(key_columns(keys), std::back_inserter(columns));
  Table table(columns);
  std::vector<std::string> also;
  for (const query::RateChange* change : moment) {
    std::vector<std::string> cells{format_amount(change->before, change->unit),
                                   format_amount(change->after, change->unit),
                                   change_text(change->before, change->after)};
    std::ranges::transform(change->labels, std::back_inserter(cells), query::label_text);
    table.add_row(cells);
    for (const query::Coincidence& coincidence : change->coincidences) {
      if (std::string words = coincidence_words(coincidence); std::ranges::count(also, words) == 0)
        also.push_back(std::move(words));
    }
  }
  return "\n" +
         paragraph(
             "", fmt::format("{}, {} per second", text::format_local(largest.at, "%F %T %Z"), largest.event),
             width) +
         table.render(width) +
         paragraph(
             "  Also then: ",
             also.empty() ? "no marker, new build or new process" : fmt::to_string(fmt::join(also, "; ")),
             width) +
         "  " + text::printable(largest.diff_command) + "\n";  // In one line, to be pasted.
}

std::string recurring_words(const query::Changes& changes, std::size_t width) {
  constexpr std::size_t kMostNamed = 3;
  constexpr std::size_t kNameWidth = 50;
  std::vector<std::string> names;
  for (const auto& labels :
       std::span(changes.recurring).first(std::min(changes.recurring.size(), kMostNamed)))
    names.push_back(text::shorten(text::printable(query::label_text(labels.back())), kNameWidth));
  if (names.empty()) return "";
  if (names.size() < changes.recurring.size())
    names.push_back(fmt::format("and {} more", changes.recurring.size() - names.size()));
  return "\n" +
         paragraph("", fmt::format("What keeps coming and going is no change: {}.", fmt::join(names, ", ")),
                   width);
}

}  // namespace

std::string text_changes(const query::Changes& changes, const OutputStyle& style) {
  const query::Overview& overview = changes.overview;
  std::string out = head_item("Range", describe_range(overview), style.width) +
                    head_item("Filter", overview.filter, style.width) +
                    head_items("Note", overview.notes, style.width) +
                    head_items("Warning", overview.warnings, style.width);
  std::vector<Moment> moments;
  std::map<std::pair<std::string_view, WallTime>, std::size_t> places;
  for (const query::RateChange& change : changes.changes) {
    const auto [place, added] = places.try_emplace({change.event, change.at}, moments.size());
    if (added) moments.emplace_back();
    moments[place->second].push_back(&change);
  }
  for (const Moment& moment : moments) out += moment_paragraph(changes.keys, moment, style.width);
  if (changes.left_out > 0)
    out += fmt::format("\nand {}; --limit 0 lists all\n", counted(changes.left_out, "smaller change"));
  if (moments.empty() && overview.windows > 0)
    out += fmt::format("\nNo {}'s rate stepped.\n", changes.keys.back()->name);
  return out + recurring_words(changes, style.width);
}

}  // namespace pmc::present
