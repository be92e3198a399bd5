// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/calls/call_report.h"

#include <algorithm>

#include "query/calls/call_paths.h"
#include "query/inclusive.h"

namespace pmc::query {
namespace {

class CallTree : public Visitor {
 public:
  explicit CallTree(const CallQuery& query) : query_(query), paths_(query) {}

  void begin(const ScannedWindow& window) override { run_ = window.run; }

  void hit(const Hit& hit) override {
    const auto [calling, own] = paths_.add(hit, *run_);
    for (const std::uint32_t node : own) sums_.add_self(hit, node);
    for (const std::uint32_t node : calling) sums_.add_caller(hit.event, node, hit.amount);
  }

  /// Scans the history, once.
  Profile report(History& history) {
    profile_.overview = history.scan({Grain::stack}, *this);
    if (query_.shape.detail >= FrameDetail::address) warn_of_skid(profile_.overview);
    paths_.check({&profile_.overview});
    sums_.renumber(paths_.settle());
    for (std::size_t event = 0; event < profile_.overview.events.size(); ++event)
      profile_.rankings.push_back(rank(event));
    return std::move(profile_);
  }

 private:
  Profile::Ranking rank(std::size_t event) {
    const auto total = [&](std::uint32_t node) {
      return static_cast<double>(sums_.inclusive(event, node).total);
    };
    std::vector<std::uint32_t> nodes;
    for (std::uint32_t node = 1; node < paths_.stacks().trie().nodes().size(); ++node) {
      if (has_events(sums_.inclusive(event, node))) nodes.push_back(node);
    }
    const std::size_t all = nodes.size();
    std::erase_if(nodes, [&](std::uint32_t node) {
      return total(node) < query_.least_share * total(0) && !paths_.leads(node);
    });
    // No node outweighs its parent or comes before it, so the parent of a node that is kept is kept too.
    std::ranges::stable_sort(nodes, std::greater(), total);
    if (query_.limit != 0 && nodes.size() > query_.limit) nodes.resize(query_.limit);
    Profile::Ranking ranking{.rows_left_out = all - nodes.size()};
    for (CallPaths::Listed& listed : paths_.list(nodes, total))
      ranking.rows.push_back(row_of(std::move(listed)));
    return ranking;
  }

  std::size_t row_of(CallPaths::Listed listed) {
    const std::size_t index = std::get<std::int64_t>(listed.labels[kNodeLabel]) - 1;
    if (index < profile_.rows.size()) return index;
    Row& row = profile_.rows.emplace_back(Row{std::move(listed.labels)});
    const std::vector<EventOverview>& events = profile_.overview.events;
    for (std::size_t event = 0; event < events.size(); ++event) {
      row.figures.push_back({sums_.self(event, listed.node), events[event].active_seconds,
                             sums_.inclusive(event, listed.node)});
    }
    return index;
  }

  const CallQuery& query_;
  CallPaths paths_;
  const SelectedRun* run_ = nullptr;
  InclusiveSums sums_;  ///< By node. The root has all samples that the view shows.
  Profile profile_{.keys = call_keys(), .inclusive = true};
};

}  // namespace

Profile make_call_report(History& history, const CallQuery& query) {
  return CallTree(query.with_stalls_first(history.stalls_first())).report(history);
}

}  // namespace pmc::query
