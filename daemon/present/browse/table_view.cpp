// SPDX-License-Identifier: GPL-2.0-or-later
// A report or a diff as the page's table, which is searched and sorted here so that only its top is sent.
#include <unistd.h>
#include <cmath>
#include <cstring>
#include <map>
#include <regex>

#include "base/os/privileges.h"
#include "present/browse/page_json.h"
#include "present/browse/views.h"
#include "query/browse/side_by_side.h"
#include "query/browse/timeline.h"
#include "query/waits.h"

namespace pmc::present {
namespace {

constexpr std::size_t kUsualTableRows = 100;
/// The library's matcher recurses for each character.
constexpr std::size_t kLongestSearchedLabel = 4096;

struct Candidate {
  const std::vector<query::Label>* labels = nullptr;
  std::size_t index = 0;
  double figure = 0;  ///< What it is sorted by, unless that is a label.
  double tie = 0;
};

std::function<bool(const std::string&)> matcher_for(const std::string& search) {
  if (search.size() < 3 || !search.starts_with('/') || !search.ends_with('/'))
    return
        [search](const std::string& label) { return strcasestr(label.c_str(), search.c_str()) != nullptr; };
  // The pattern is a client's and the names are any user's. All that needs privileges has been read by now.
  if (geteuid() == 0 && !os::give_up_root())
    throw Error("cannot search without privileges", "use plain text");
  try {
    const std::regex pattern(search.substr(1, search.size() - 2), std::regex::icase | std::regex::nosubs);
    return [pattern](const std::string& label) {
      return std::regex_search(label.substr(0, kLongestSearchedLabel), pattern);
    };
  } catch (const std::regex_error&) {
    throw UsageError(search + " is no regular expression",
                     "mend it, or leave the slashes out for plain text");
  }
}

/// Keeps the rows to show, in their order, and returns how many more matched.
std::size_t choose_rows(std::vector<Candidate>& rows, const query::Keys& keys, const TableView& view,
                        std::size_t limit) {
  if (!view.search.empty()) {
    const auto matches = matcher_for(view.search);
    std::erase_if(rows, [&](const Candidate& row) {
      return std::ranges::none_of(*row.labels, matches, query::label_text);
    });
  }
  const std::size_t key = std::ranges::find(keys, view.order, &query::Key::name) - keys.begin();
  const std::size_t all = rows.size();
  const std::size_t shown = std::min(all, limit == 0 ? kUsualTableRows : limit);
  std::ranges::partial_sort(rows, rows.begin() + static_cast<std::ptrdiff_t>(shown),
                            [&](const Candidate& a, const Candidate& b) {
                              if (key < keys.size() && (*a.labels)[key] != (*b.labels)[key])
                                return ((*a.labels)[key] < (*b.labels)[key]) == view.ascending;
                              if (key == keys.size() && a.figure != b.figure)
                                return (a.figure < b.figure) == view.ascending;
                              return a.tie != b.tie ? a.tie > b.tie : *a.labels < *b.labels;
                            });
  rows.resize(shown);
  return all - shown;
}

double figure_of(const std::string& order, const Amount& self, const Amount& inclusive) {
  return static_cast<double>(order == "total"     ? inclusive.total
                             : order == "samples" ? self.samples
                                                  : self.total);
}

/// Each row's rate in every event. Waiting happens in what a function calls, so it counts with that.
class RowRates {
 public:
  explicit RowRates(const query::Profile& profile) : profile_(profile) {
    if (!profile.waits) return;
    for (const query::Row& row : profile.waits->rows) {
      double& sum = waiting_[{row.labels.begin() + 1, row.labels.end()}];
      for (const query::Figures& figures : row.figures)
        sum += query::per_second(figures.inclusive, figures.active_seconds);
    }
  }

  [[nodiscard]] double of(const query::Row& row, std::size_t event) const {
    const query::Figures& figures = row.figures[event];
    if (!profile_.is_apart(event)) {
      const bool waits = query::holds_waits(profile_.overview.events[event].name);
      return query::per_second(waits ? figures.inclusive : figures.amount, figures.active_seconds);
    }
    const auto found = waiting_.find(row.labels);
    return found == waiting_.end() ? 0 : found->second;
  }

 private:
  const query::Profile& profile_;
  std::map<std::vector<query::Label>, double> waiting_;  ///< Over all reasons.
};

std::string report_table(const query::Request& request, WallTime now, const std::string& name,
                         const TableView& view) {
  query::History history(request.selection, now);
  query::Breakdown breakdown = request.breakdown;
  breakdown.limit = 0;
  const query::Profile whole = query::make_profile(history, breakdown);
  const std::vector<query::EventOverview>& events = whole.overview.events;
  const std::size_t event = query::event_to_show(whole.overview, name);
  const query::Profile& profile = event < events.size() && whole.is_apart(event) ? *whole.waits : whole;
  const RowRates rates(profile);
  const std::size_t rated = view.order.starts_with("rate:")
                                ? query::event_to_show(whole.overview, view.order.substr(strlen("rate:")))
                                : events.size();
  std::vector<Candidate> rows;
  for (std::size_t index = 0; event < events.size() && index < profile.rows.size(); ++index) {
    const query::Row& row = profile.rows[index];
    const auto& [self, seconds, inclusive] = row.figures[event];
    rows.push_back({&row.labels, index,
                    rated < events.size() && rated != event ? rates.of(row, rated)
                                                            : figure_of(view.order, self, inclusive),
                    static_cast<double>(inclusive.total)});
  }
  const std::size_t left_out = choose_rows(rows, profile.keys, view, request.breakdown.limit);
  const auto row_json = [&](const Candidate& chosen) {
    const query::Row& row = profile.rows[chosen.index];
    const auto& [self, seconds, inclusive] = row.figures[event];
    Object object;
    add_figures(object.set("labels", array_of(row.labels, label_json)), self, events[event].amount, seconds);
    if (profile.inclusive)
      object.set("inclusive_share", query::share_of(inclusive, events[event].amount).value);
    Object others;
    for (std::size_t other = 0; &profile == &whole && other < events.size(); ++other) {
      if (other != event) others.set(valid_utf8(events[other].name), rates.of(row, other));
    }
    return object.set("rates", others.take()).take();
  };
  Object object;
  return compact(add_head(object, whole.overview)
                     .set("by", key_names(profile.keys))
                     .set("rows", array_of(rows, row_json))
                     .set("rows_left_out", left_out));
}

std::string diff_table(const query::Request& request, WallTime now, const std::string& name,
                       const TableView& view) {
  const query::SideBySide sides(request, now, request.breakdown);
  const query::Comparison& comparison = sides.comparison;
  const query::EventComparison& event = compared_event(
      comparison, name.empty() ? comparison.now.events[query::event_to_show(comparison.now, "")].name : name);
  std::vector<Candidate> rows;
  for (const query::RowChange& row : event.rows) {
    const double figure = view.order == "change" ? std::abs(row.effect())
                          : view.order == "base" ? row.base_value
                                                 : figure_of(view.order, row.amount, row.inclusive.amount);
    rows.push_back({&row.labels, rows.size(), figure, row.inclusive.value});
  }
  const std::size_t left_out = choose_rows(rows, event.keys, view, request.breakdown.limit);
  Object object;
  return compact(add_head(object, comparison.now)
                     .set("comparison", comparison_head_json(comparison, event))
                     .set("by", key_names(event.keys))
                     .set("rows", array_of(rows,
                                           [&](const Candidate& row) {
                                             return compared_row_json(comparison, event,
                                                                      event.rows[row.index]);
                                           }))
                     .set("rows_left_out", left_out));
}

}  // namespace

std::string table_view(const query::Request& request, WallTime now, const std::string& event,
                       const TableView& view) {
  const auto orders = {"self", "total", "samples", "change", "base"};
  if (std::ranges::count(orders, view.order) == 0 && !view.order.starts_with("rate:") &&
      !query::has_key(query::filter_keys(), view.order)) {
    throw UsageError("rows cannot be ordered by '" + view.order + "'",
                     "give self, total, samples, change, base, a key, or rate:EVENT");
  }
  return (request.base ? diff_table : report_table)(request, now, event, view);
}

}  // namespace pmc::present
