// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/sampler/flood_filter.h"

#include <algorithm>
#include <utility>

namespace pmc::collect {
namespace {

constexpr std::size_t kMostSpansOfProcess = 16;
/// Beyond so many processes, or threads, what is over a quota counts as lost.
constexpr std::size_t kMostSummedUp = 1024;
/// A cgroup's record does not say who made it. Those with longer paths share one quota.
constexpr std::size_t kLongestFreeCgroupPath = 512;

/// The bytes between two spans of addresses; 0 if they touch or overlap.
std::uint64_t gap_between(const DroppedMappings& a, const DroppedMappings& b) {
  const std::uint64_t later_start = std::max(a.start, b.start);
  return later_start - std::min({a.end, b.end, later_start});
}

}  // namespace

bool FloodFilter::admit(const Record& record, std::size_t bytes) {
  if (const auto* mapping = std::get_if<Mapping>(&record)) {
    if (quota_.spend(mapping->pid, bytes)) return true;
    sum_up(*mapping);
  } else if (const auto* rename = std::get_if<Rename>(&record)) {
    if (rename->exec || quota_.spend(rename->pid, bytes)) return true;
    sum_up(*rename);
  } else if (const auto* cgroup = std::get_if<NewCgroup>(&record)) {
    if (cgroup->path.size() <= kLongestFreeCgroupPath || quota_.spend(0, bytes)) return true;
    count_drop(cgroup->time);
  } else {
    return true;
  }
  return false;
}

void FloodFilter::count_drop(Nanos time) {
  drops_ = {std::max(drops_.time, time), drops_.records + 1};
}

void FloodFilter::sum_up(const Mapping& mapping) {
  if (spans_.size() >= kMostSummedUp && !spans_.contains(mapping.pid)) return lose(mapping);
  count_drop(mapping.time);
  const DroppedMappings added{.time = mapping.time,
                              .until = mapping.time,
                              .pid = mapping.pid,
                              .start = mapping.start,
                              .end = mapping.start + mapping.length,
                              .anonymous = mapping.inode == 0 && !mapping.path.starts_with("[v"),
                              .vdso = mapping.path == "[vdso]"};
  std::vector<Span>& spans = spans_[mapping.pid];
  // A vdso may be all that tells of an exec, so those have a span to themselves.
  const auto gap_to = [&](const Span& span) {
    return span.dropped.vdso != added.vdso ? UINT64_MAX : added.vdso ? 0 : gap_between(span.dropped, added);
  };
  const auto nearest = std::ranges::min_element(spans, {}, gap_to);
  if (nearest == spans.end() || nearest->dropped.vdso != added.vdso ||
      (gap_to(*nearest) > 0 && spans.size() < kMostSpansOfProcess)) {
    spans.push_back({added});
    return;
  }
  nearest->gapless = nearest->gapless && gap_to(*nearest) == 0;
  DroppedMappings& sum = nearest->dropped;
  sum.time = std::min(sum.time, added.time);
  sum.until = std::max(sum.until, added.until);
  sum.start = std::min(sum.start, added.start);
  sum.end = std::max(sum.end, added.end);
  sum.anonymous = sum.anonymous && added.anonymous;
}

void FloodFilter::sum_up(const Rename& rename) {
  if (renames_.size() >= kMostSummedUp && !renames_.contains(rename.tid)) return lose(rename);
  const auto [last, added] = renames_.try_emplace(rename.tid, rename);
  if (added) return;
  count_drop(rename.time);
  if (rename.time >= last->second.time) last->second = rename;
}

void FloodFilter::lose(const Record& record) {
  const Nanos time = time_of(record);
  if (const auto* drops = std::get_if<SidebandDrops>(&record)) {
    drops_ = {std::max(drops_.time, time), drops_.records + drops->records};
    return;
  }
  const bool names = std::holds_alternative<Rename>(record);
  const bool mappings = std::holds_alternative<Mapping>(record) || std::holds_alternative<NewCgroup>(record);
  SidebandLoss added{time, time + 1, !names && !mappings, names, mappings};
  if (const auto* earlier = std::get_if<SidebandLoss>(&record)) {
    added = *earlier;
  } else {
    count_drop(time);
  }
  const SidebandLoss sum = loss_.value_or(added);
  loss_ = {std::min(sum.time, added.time), std::max(sum.until, added.until), sum.tasks || added.tasks,
           sum.names || added.names, sum.mappings || added.mappings};
}

void FloodFilter::flush(Nanos now, std::vector<Record>& records) {
  for (const auto& [pid, spans] : std::exchange(spans_, {})) {
    for (auto [dropped, gapless] : spans) {
      // It is told at both of its ends, since an exec or a record that passed may lie between them.
      for (const Nanos time : {dropped.time, dropped.until}) {
        dropped.time = time;
        if (dropped.anonymous && gapless) {
          records.emplace_back(Mapping{time, pid, pid, dropped.start, dropped.end - dropped.start});
        } else {
          records.emplace_back(dropped);
        }
      }
    }
  }
  for (auto& [tid, rename] : std::exchange(renames_, {})) records.emplace_back(std::move(rename));
  if (loss_) records.emplace_back(*std::exchange(loss_, std::nullopt));
  if (drops_.records > 0) records.emplace_back(std::exchange(drops_, {}));
  if (now - renewed_ < kPeriod) return;
  renewed_ = now;
  quota_.renew();
}

}  // namespace pmc::collect
