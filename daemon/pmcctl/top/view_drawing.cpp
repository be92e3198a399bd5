// SPDX-License-Identifier: GPL-2.0-or-later
// The half of View that makes screens.
#include <fmt/core.h>

#include <algorithm>

#include "base/model/slots.h"
#include "base/text/escape.h"
#include "base/text/quantity.h"
#include "pmcctl/top/grid_lines.h"
#include "pmcctl/top/view.h"
#include "present/text/numbers.h"
#include "query/waits.h"

namespace pmc::top {
namespace {

/// Below this many lines, only the table and its titles are shown.
constexpr std::size_t kLeastHeightForFrame = 7;

Screen help_lines() {
  return {{"Enter          Open the row: its functions, or a function's code"},
          {"Esc, Backspace Clear the filter, or go back"},
          {"Up, Down       Move; also j, k, PgUp, PgDn, Home and End"},
          {"Left, Right    Sort by the next column (*); also <, > and s"},
          {"R              Reverse the order (^)"},
          {"Tab            Rows by module, function, process, container or wait"},
          {"/              Show only the rows that contain some text"},
          {"r              Show events a second, or shares of the whole"},
          {"p, Space       Pause, and go on"},
          {"q              Quit"},
          {""},
          {"A - means that the event had no turn, or too few samples for the metric."}};
}

/// Brings the cursor onto one of `rows`, and the top line to where the cursor is on the page.
void scroll_to(std::size_t& cursor, std::size_t& top, std::size_t rows, std::size_t page) {
  cursor = std::min(cursor, std::max<std::size_t>(rows, 1) - 1);
  top = std::clamp(std::min(top, rows - std::min(rows, page)), cursor - std::min(cursor, page - 1), cursor);
}

}  // namespace

std::string View::title_line() const {
  const query::Overview& overview = snapshot_.overview;
  std::uint64_t samples = 0;
  std::uint64_t lost = 0;
  for (const query::EventOverview& event : overview.events) {
    if (!is_turn_clock(event.name)) samples += event.amount.samples;
    lost += event.all_lost();
  }
  return fmt::format("{}{} in {}, {} lost | {}", paused_ ? "PAUSED | " : "",
                     present::counted(samples, "sample"),
                     text::format_duration(static_cast<Nanos>(overview.sampled_seconds * kSecond)),
                     present::with_commas(lost), text::printable(origin_));
}

std::string View::place_line() const {
  std::string line = std::string("By ") + kByNames.at(static_cast<std::size_t>(levels_.front().by));
  for (const Level& level : levels_) line += level.name.empty() ? "" : " > " + level.name;
  const std::string& filter = levels_.back().filter;
  return filter.empty() ? line : line + " | filter: " + text::printable(filter);
}

std::string View::foot_line(std::size_t width) const {
  if (helping_) return "Press any key";
  if (typing_) return "Filter: " + text::printable(levels_.back().filter) + "_";
  const std::string keys =
      code_ ? "Esc back  p pause  " : "Enter open  Esc back  </> sort  / filter  Tab by  p pause  ";
  const std::string always = "? help  q quit";
  return keys.size() + always.size() <= width ? keys + always : always;
}

std::string View::remark() const {
  if (!problem_.empty()) return problem_;
  if (code_) return code_->remark();
  for (const query::EventOverview& event : snapshot_.overview.events) {
    if (event.throttled > 0) return event.name + " was throttled, so its figures are less sure; lower -F";
  }
  std::string missing;
  for (const MissingEvent& event : snapshot_.overview.missing())
    missing += (missing.empty() ? "" : ", ") + event.name;
  if (!missing.empty()) return "Not counted here (see pmcctl list): " + missing;
  for (const query::EventOverview& event : snapshot_.overview.events) {
    if (!query::has_events(event.idle_threads)) continue;
    return fmt::format(
        "{}: {}, {}/s, in no share; --all-waits unfolds them", query::kIdleThreadsName,
        present::counted(event.idle_threads.samples, "hit"),
        present::format_amount(query::per_second(event.idle_threads, event.active_seconds), event.unit));
  }
  return "";
}

Screen View::body(Size size) {
  if (helping_) return help_lines();
  Level& level = levels_.back();
  std::vector<std::string> lines;
  std::size_t head = 2;
  if (code_) {
    const present::TextListing listing = code_->text(size.width);
    head = listing.head.size();
    page_ = std::max(size.height, head + 1) - head;
    scroll_to(level.cursor, level.top, listing.rows.size(), page_);
    lines = listing.head;
    lines.insert(lines.end(), listing.rows.begin() + static_cast<std::ptrdiff_t>(level.top),
                 listing.rows.end());
  } else if (grid_.titles.empty()) {
    return {{"Waiting for samples"}};
  } else {
    page_ = std::max(size.height, head + 1) - head;
    scroll_to(level.cursor, level.top, grid_.rows.size(), page_);
    const std::span<const GridRow> rest = std::span(grid_.rows).subspan(level.top);
    lines = grid_lines(grid_, rest.first(std::min(page_, rest.size())),
                       {kByNames.at(static_cast<std::size_t>(level.by)), sorted_, ascending_, size.width});
  }
  Screen screen;
  for (std::size_t at = 0; at < std::min(lines.size(), size.height); ++at) {
    const bool chosen = at == head + level.cursor - level.top;
    screen.push_back({std::move(lines[at]), chosen      ? Style::inverse
                                            : at < head ? Style::strong
                                                        : Style::plain});
  }
  if (lines.size() == head)
    screen.push_back({level.filter.empty() ? "No samples just now" : "No row matches"});
  return screen;
}

Screen View::draw(Size size) {
  if (size.height < kLeastHeightForFrame) {
    Screen screen = body(size);
    screen.resize(std::max<std::size_t>(size.height, 1));
    if (typing_) screen.back() = {foot_line(size.width)};
    return screen;
  }
  Screen screen{{title_line(), Style::inverse}, {place_line()}};
  Screen foot{{foot_line(size.width), Style::inverse}};
  if (const std::string line = remark(); !line.empty())
    foot.insert(foot.begin(), {text::printable(line), Style::strong});
  const Screen middle = body({size.width, size.height - screen.size() - foot.size()});
  screen.insert(screen.end(), middle.begin(), middle.end());
  screen.resize(size.height - foot.size());
  screen.insert(screen.end(), foot.begin(), foot.end());
  return screen;
}

}  // namespace pmc::top
