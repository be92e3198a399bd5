// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcctl/top/view.h"

#include <algorithm>

#include "base/model/error.h"
#include "query/waits.h"
#include "query/wall.h"

namespace pmc::top {
namespace {

constexpr std::size_t kLongestFilter = 200;
constexpr std::ptrdiff_t kAllTheWay = INT32_MAX;

bool mentions(const GridRow& row, const std::string& words) {
  return strcasestr(row.name.c_str(), words.c_str()) != nullptr ||
         strcasestr(row.module.c_str(), words.c_str()) != nullptr;
}

}  // namespace

void View::set_origin(std::string origin, std::string problem) {
  origin_ = std::move(origin);
  problem_ = std::move(problem);
}

void View::show(Snapshot snapshot) {
  snapshot_ = std::move(snapshot);
  if (untouched_) open_on_waits();
  if (code_)
    code_->update(samples_of_function(snapshot_, levels_[levels_.size() - 2].selected.value(), within()));
  rebuild();
}

/// By module, waits would only say that they happen in the kernel.
void View::open_on_waits() {
  const std::vector<query::EventOverview>& events = snapshot_.overview.events;
  const auto waits = std::ranges::find_if(events, query::holds_waits, &query::EventOverview::name);
  if (waits == events.end() || !std::ranges::all_of(events, query::is_wall_part, &query::EventOverview::name))
    return;
  levels_.front().by = By::wait;
  sorted_ = static_cast<std::size_t>(waits - events.begin());
}

void View::next_rows() {
  auto by = static_cast<By>((static_cast<std::size_t>(levels_.front().by) + 1) % kByNames.size());
  if (by == By::wait && !snapshot_.overview.has_waits()) by = By::module;
  code_.reset();
  levels_ = {{by}};
}

std::optional<Within> View::within() const {
  const Level& root = levels_.front();
  if (levels_.size() == 1 || root.by == By::function) return std::nullopt;
  return Within{root.by, root.selected.value()};
}

void View::rebuild() {
  if (code_) return;
  Level& level = levels_.back();
  grid_ = make_grid(snapshot_, level.by, within(), rates_);
  std::vector<GridRow>& rows = grid_.rows;
  std::erase_if(rows, [&](const GridRow& row) { return !mentions(row, level.filter); });
  if (sorted_ >= grid_.titles.size() && !grid_.titles.empty()) sorted_ = 0;
  std::ranges::stable_sort(rows, [this](const GridRow& one, const GridRow& other) {
    const double first = one.cells[sorted_].value;
    const double second = other.cells[sorted_].value;
    if (first == second) return one.cells.front().value > other.cells.front().value;
    return ascending_ && first >= 0 && second >= 0 ? first < second : first > second;
  });
  if (snapshot_.overview.stalls_first && !ascending_ && sorted_ < grid_.titles.size() &&
      query::holds_waits(grid_.titles[sorted_]))
    query::put_stalls_first(rows, page_, [](const GridRow& row) { return row.stall; });
  if (grid_.idle_threads && mentions(*grid_.idle_threads, level.filter)) rows.push_back(*grid_.idle_threads);
  // The cursor stays on its row while the others move, so that Enter opens what the user saw.
  const auto kept = std::ranges::find_if(rows, [&](const GridRow& row) { return row.key == level.selected; });
  if (kept != rows.end()) level.cursor = static_cast<std::size_t>(kept - rows.begin());
}

void View::move(std::ptrdiff_t rows) {
  Level& level = levels_.back();
  level.cursor =
      static_cast<std::size_t>(std::max<std::ptrdiff_t>(0, static_cast<std::ptrdiff_t>(level.cursor) + rows));
  if (code_ || grid_.rows.empty()) return;
  level.cursor = std::min(level.cursor, grid_.rows.size() - 1);
  level.selected = level.cursor == 0 ? std::nullopt : std::optional(grid_.rows[level.cursor].key);
}

void View::sort_by_neighbour(std::ptrdiff_t step) {
  const std::size_t columns = grid_.titles.size();
  if (code_ || columns == 0) return;
  sorted_ = (sorted_ + columns + static_cast<std::size_t>(step)) % columns;
  move(-kAllTheWay);
}

void View::open_row() {
  if (code_ || grid_.rows.empty()) return;
  Level& level = levels_.back();
  const GridRow& row = grid_.rows[std::min(level.cursor, grid_.rows.size() - 1)];
  if (grid_.idle_threads && row.key == grid_.idle_threads->key) return;
  level.selected = row.key;
  const bool function = level.by == By::function;
  levels_.push_back({.by = By::function, .name = row.name});
  if (!function) return;
  try {
    code_.emplace(samples_of_function(snapshot_, row.key, within()), options_);
    levels_.back().cursor = code_->text(present::kUsualWidth).hottest;
    levels_.back().top = levels_.back().cursor - std::min(levels_.back().cursor, page_ / 2);
  } catch (const Error& error) {
    problem_ = error.what();
    levels_.pop_back();
  }
}

void View::leave() {
  if (!levels_.back().filter.empty()) {
    levels_.back().filter.clear();
  } else if (levels_.size() > 1) {
    code_.reset();
    levels_.pop_back();
  }
}

void View::edit_filter(Key key) {
  std::string& filter = levels_.back().filter;
  if (key.kind == Key::Kind::byte && filter.size() < kLongestFilter) filter += key.byte;
  if (key.kind == Key::Kind::escape) filter.clear();
  for (bool more = key.kind == Key::Kind::erase; more && !filter.empty(); filter.pop_back()) {
    more = present::continues_character(filter.back());
  }
  typing_ = key.kind == Key::Kind::byte || key.kind == Key::Kind::erase;
  move(-kAllTheWay);
}

bool View::command(char letter) {
  if (letter == 'j' || letter == 'k') move(letter == 'j' ? 1 : -1);
  if (letter == '<' || letter == '>' || letter == 's') sort_by_neighbour(letter == '<' ? -1 : 1);
  if (letter == 'R') {
    ascending_ = !ascending_;
    sort_by_neighbour(0);
  }
  if (letter == 'r') rates_ = !rates_;
  if (letter == 'p' || letter == ' ') paused_ = !paused_;
  typing_ = letter == '/' && !code_;
  helping_ = letter == '?' || letter == 'h';
  return letter != 'q';
}

bool View::press(Key key) {
  using enum Key::Kind;
  const auto page = static_cast<std::ptrdiff_t>(page_);
  untouched_ = false;
  if (helping_) {
    helping_ = false;
  } else if (typing_) {
    edit_filter(key);
  } else if (key.kind == byte) {
    if (!command(key.byte)) return false;
  } else if (key.kind == left || key.kind == right) {
    sort_by_neighbour(key.kind == left ? -1 : 1);
  } else if (key.kind == enter) {
    open_row();
  } else if (key.kind == escape || key.kind == erase) {
    leave();
  } else if (key.kind == tab) {
    next_rows();
  } else {
    const std::ptrdiff_t far = key.kind == home || key.kind == end ? kAllTheWay : page;
    const std::ptrdiff_t rows = key.kind == up || key.kind == down ? 1 : far;
    move(key.kind == up || key.kind == page_up || key.kind == home ? -rows : rows);
    return true;
  }
  rebuild();
  return true;
}

}  // namespace pmc::top
