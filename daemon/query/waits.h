// SPDX-License-Identifier: GPL-2.0-or-later
// How waiting is shown to people. On a whole machine most threads wait for work, and would drown the rest.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "query/keys.h"
#include "query/selection.h"

namespace pmc::query {

inline constexpr std::string_view kWaitKey = "wait";
inline constexpr const char* kIdleThreadsName = "[idle threads]";

/// Whether an event of that name holds time off a CPU.
bool holds_waits(std::string_view event);

/// Whether people will read all of a whole machine's samples. Stalls then come first.
bool surveys_machine(const Filter& filter, const Run& run);
/// Whether the run's hits with kIdleThread go into Overview's `idle_threads`, and to no visitor.
bool folds_idle_threads(const Filter& filter, const Run& run);

/// For text that asks for no keys.
inline std::vector<std::string> usual_keys_for_waits() {
  return {std::string(kWaitKey), "process"};
}

/// The keys for the rows of the event that holds waits, where others have `by`; none if it has those too.
/// `own` are those that it should have in any case, if any.
Keys keys_for_waits(const std::vector<std::string>& by, const std::vector<std::string>& own,
                    bool stalls_first);

/// For a label of the key `wait`.
bool names_stall(std::string_view reason);
bool is_row_of_stall(const Keys& keys, const std::vector<Label>& labels);

/// Reorders ranked rows, of which `limit` will be shown, or all for 0. Stalls are sure of half of those
/// places, and compete for the rest: nearly every process has waited a little for a CPU, and that must hide
/// no lock.
template <typename Item, typename IsStall>
void put_stalls_first(std::vector<Item>& rows, std::size_t limit, const IsStall& is_stall) {
  const std::size_t shown = limit == 0 ? rows.size() : std::min(limit, rows.size());
  std::size_t places = (shown + 1) / 2;
  std::vector<Item> first;
  std::vector<Item> others;
  for (Item& row : rows) {
    const bool sure = places > 0 && is_stall(row);
    places -= sure ? 1 : 0;
    (sure ? first : others).push_back(std::move(row));
  }
  std::ranges::move(others, std::back_inserter(first));
  rows = std::move(first);
  std::stable_partition(rows.begin(), rows.begin() + static_cast<std::ptrdiff_t>(shown), is_stall);
}

}  // namespace pmc::query
