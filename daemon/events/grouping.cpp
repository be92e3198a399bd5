// SPDX-License-Identifier: GPL-2.0-or-later
#include "events/grouping.h"

#include <algorithm>
#include <bit>
#include <map>
#include <optional>
#include <set>

#include "base/model/error.h"
#include "base/os/perf_records.h"
#include "events/metrics.h"
#include "events/topdown/event_names.h"

namespace pmc::events {
namespace {

/// A bit for each event, by its index.
using EventSet = std::uint64_t;

class Grouper {
 public:
  Grouper(const std::vector<Event>& events, Probe& probe) : events_(&events), probe_(&probe) {}

  /// The groups into which the hardware events fall when `resident` count in every one.
  std::optional<std::vector<EventSet>> pack(EventSet resident) {
    std::vector<EventSet> clusters;
    for (std::size_t i = 0; i < events_->size(); ++i) {
      const EventSet alone = EventSet{1} << i;
      if ((*events_)[i].software || (resident & alone) != 0) continue;
      if (!fits(resident | alone)) return std::nullopt;
      clusters.push_back(alone);
    }
    gather(terms(topdown::Role::memory), resident, clusters);
    gather(terms(topdown::Role::level1) | terms(topdown::Role::sibling), resident, clusters);
    const std::vector<EventSet> loose = first_fit(clusters, resident);
    for (const bool first_pick : {true, false}) {
      for (const Metric& metric : metric_table()) {
        if (metric.grouped_first == first_pick) join(metric.expression.events(), resident, clusters);
      }
    }
    std::stable_sort(clusters.begin(), clusters.end(),
                     [](EventSet a, EventSet b) { return std::popcount(a) > std::popcount(b); });
    const std::vector<EventSet> joined = first_fit(clusters, resident);
    // Every further group takes time from all events, so sharing may cost one at most.
    return joined.size() <= loose.size() + 1 ? joined : loose;
  }

  /// The events of that portable name, in any mode.
  [[nodiscard]] EventSet named(std::string_view name) const {
    EventSet found = 0;
    for (std::size_t i = 0; i < events_->size(); ++i) {
      const std::string& full = (*events_)[i].name;
      if (full.substr(0, full.find(':')) == name) found |= EventSet{1} << i;
    }
    return found;
  }

  [[nodiscard]] EventSet terms(topdown::Role role) const {
    EventSet found = 0;
    for (std::size_t i = 0; i < events_->size(); ++i) {
      const topdown::Term* term = topdown::term_of((*events_)[i].name);
      if (term != nullptr && term->role == role) found |= EventSet{1} << i;
    }
    return found;
  }

  bool fits(EventSet set) {
    const auto [entry, fresh] = known_.try_emplace(set);
    if (!fresh) return entry->second;
    std::vector<const Event*> members;
    for (; set != 0; set &= set - 1) members.push_back(&events_->at(std::countr_zero(set)));
    return entry->second = fit_together(members, *probe_);
  }

 private:
  /// Puts those events into as few clusters as they fit in, at the front.
  void gather(EventSet wanted, EventSet resident, std::vector<EventSet>& clusters) {
    const auto rest =
        std::ranges::stable_partition(clusters, [&](EventSet one) { return (one & wanted) != 0; });
    std::vector<EventSet> gathered = first_fit({clusters.begin(), rest.begin()}, resident);
    gathered.insert(gathered.end(), rest.begin(), rest.end());
    clusters = std::move(gathered);
  }

  /// Puts a metric's events into one cluster, if all of them are measured and they fit together.
  void join(const std::vector<std::string_view>& names, EventSet resident, std::vector<EventSet>& clusters) {
    EventSet wanted = 0;
    int rotating = 0;
    for (const std::string_view name : names) {
      if (named(name) == 0) return;
      wanted |= named(name);
      rotating += (named(name) & ~resident) != 0 ? 1 : 0;
    }
    if (rotating < 2) return;
    EventSet merged = 0;
    for (const EventSet cluster : clusters) merged |= (cluster & wanted) != 0 ? cluster : 0;
    if (!fits(resident | merged)) return;
    std::erase_if(clusters, [&](EventSet cluster) { return (cluster & merged) != 0; });
    clusters.push_back(merged);
  }

  std::vector<EventSet> first_fit(const std::vector<EventSet>& clusters, EventSet resident) {
    std::vector<EventSet> groups;
    for (const EventSet cluster : clusters) {
      const auto room =
          std::ranges::find_if(groups, [&](EventSet group) { return fits(resident | group | cluster); });
      if (room == groups.end()) {
        groups.push_back(cluster);
      } else {
        *room |= cluster;
      }
    }
    return groups;
  }

  const std::vector<Event>* events_;
  Probe* probe_;
  std::map<EventSet, bool> known_;
};

}  // namespace

bool fit_together(const std::vector<const Event*>& events, Probe& probe) {
  std::map<std::uint8_t, std::vector<Encoding>> by_core;
  std::set<std::uint32_t> ibs_units;  // Each samples one event at a time.
  for (const Event* event : events) {
    if (event->software) continue;
    for (const Encoding& encoding : event->encodings) {
      if (encoding.precision == Encoding::Precision::ibs) {
        if (!ibs_units.insert(encoding.perf_type).second) return false;
        continue;
      }
      if (encoding.leader_config != 0) by_core[encoding.core_type].push_back(os::leader_of(encoding));
      by_core[encoding.core_type].push_back(encoding);
    }
  }
  return std::ranges::all_of(by_core, [&](const auto& core) { return probe.fit(core.second); });
}

std::uint32_t assign_groups(std::vector<Event>& events, Probe& probe) {
  Grouper grouper(events, probe);
  if (grouper.fits(UINT64_MAX >> (kMostEvents - events.size()))) return 1;

  // The common denominators never rotate out if that costs no group, as with Intel's fixed counters.
  EventSet resident = 0;
  std::optional<std::vector<EventSet>> groups = grouper.pack(resident);
  if (!groups) throw Error("another program took the counters meanwhile", "try again");
  // Top-down's events are set against the cycles of their own turns, whatever that costs.
  const EventSet level1 = grouper.terms(topdown::Role::level1);
  if (auto packed = level1 != 0 ? grouper.pack(grouper.named("cycles")) : std::nullopt) {
    resident = grouper.named("cycles");
    groups = std::move(packed);
  }
  const auto with_level1 = [&](const std::vector<EventSet>& sets) {
    return std::ranges::count_if(sets, [&](EventSet set) { return (set & level1) != 0; });
  };
  for (const std::string_view name : {"instructions", "cycles", "ref-cycles"}) {
    const EventSet more = resident | grouper.named(name);
    const auto packed = more == resident ? std::nullopt : grouper.pack(more);
    if (packed && !packed->empty() && packed->size() <= groups->size() &&
        with_level1(*packed) <= with_level1(*groups)) {
      resident = more;
      groups = packed;
    }
  }
  for (std::uint32_t group = 0; group < groups->size(); ++group) {
    for (EventSet set = (*groups)[group]; set != 0; set &= set - 1)
      events[std::countr_zero(set)].group = group;
  }
  return static_cast<std::uint32_t>(groups->size());
}

}  // namespace pmc::events
