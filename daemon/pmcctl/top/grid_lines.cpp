// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcctl/top/grid_lines.h"

#include <algorithm>

#include "base/text/escape.h"
#include "base/text/shorten.h"
#include "present/text/layout.h"

namespace pmc::top {
namespace {

constexpr std::size_t kColumnGap = 2;
constexpr std::size_t kNarrowestFigure = 6;
constexpr std::size_t kNarrowestNames = 8;
constexpr std::size_t kWidestNames = 90;
constexpr std::size_t kWidestModule = 16;
/// For the mark that says that there are more columns.
constexpr std::size_t kMarkWidth = 2;

std::string blanks_for(std::string_view text, std::size_t width) {
  return std::string(width - std::min(width, present::width_of(text)), ' ');
}

std::string fitted_name(const std::string& name, std::size_t width) {
  std::string fitted = text::shorten(name, width);
  // Wide characters take two columns each.
  for (std::size_t letters = width; present::width_of(fitted) > width && letters > 1;) {
    fitted = text::shorten(name, --letters);
  }
  return fitted + blanks_for(fitted, width);
}

std::string name_cell(const GridRow& row, std::size_t width) {
  const std::size_t module = std::min(kWidestModule, width / 3);
  if (row.module.empty() || module < kNarrowestNames) return fitted_name(row.name, width);
  return fitted_name(row.name, width - module - 1) + " " + fitted_name(row.module, module);
}

struct Shown {
  std::size_t first = 0;
  std::size_t end = 0;
  std::size_t width = 0;
};

/// As many columns as fit in `room`, from as far left as keeps `sorted` among them.
Shown columns_within(const std::vector<std::size_t>& widths, std::size_t sorted, std::size_t room) {
  if (widths.empty()) return {};
  Shown shown{sorted, sorted + 1, widths[sorted]};
  while (shown.first > 0 && shown.width + widths[shown.first - 1] <= room)
    shown.width += widths[--shown.first];
  while (shown.end < widths.size() && shown.width + widths[shown.end] <= room)
    shown.width += widths[shown.end++];
  return shown;
}

}  // namespace

std::vector<std::string> grid_lines(const Grid& grid, std::span<const GridRow> rows,
                                    const GridLayout& layout) {
  GridRow titles{.name = layout.heading};
  std::vector<std::size_t> widths;
  for (std::size_t column = 0; column < grid.titles.size(); ++column) {
    const std::string title = text::printable(grid.titles[column]);
    titles.cells.push_back({(column != layout.sorted ? "" : layout.ascending ? "^" : "*") + title});
    std::size_t width = std::max({kNarrowestFigure, title.size() + 1, grid.all.cells[column].text.size()});
    for (const GridRow& row : rows) width = std::max(width, row.cells[column].text.size());
    widths.push_back(kColumnGap + width);
  }
  const std::size_t room = layout.width - std::min(layout.width, kMarkWidth);
  const bool functions = layout.heading == kByNames[static_cast<std::size_t>(By::function)];
  const Shown shown = columns_within(widths, layout.sorted, room - room / (functions ? 3 : 4));
  const std::size_t names = std::clamp(room - std::min(room, shown.width), kNarrowestNames,
                                       functions ? kWidestNames : kWidestNames / 2);

  const auto line_of = [&](const GridRow& row) {
    std::string line = name_cell(row, names);
    for (std::size_t column = shown.first; column < shown.end; ++column) {
      line += blanks_for(row.cells[column].text, widths[column]) + row.cells[column].text;
    }
    return line;
  };
  std::vector<std::string> lines{line_of(titles), line_of(grid.all)};
  lines[0] += std::string(shown.first > 0 ? "<" : " ") + (shown.end < widths.size() ? ">" : "");
  for (const GridRow& row : rows) lines.push_back(line_of(row));
  return lines;
}

}  // namespace pmc::top
