// SPDX-License-Identifier: GPL-2.0-or-later
// How the process table takes in what /proc says.
#include <algorithm>

#include "collect/process/process_table.h"

namespace pmc::process {
namespace {

/// Whether one of the sorted `ranges` overlaps `known`, and agrees with it.
bool is_confirmed(const Range& known, const std::vector<Range>& ranges) {
  for (auto seen = std::ranges::upper_bound(ranges, known.start, {}, &Range::end);
       seen != ranges.end() && seen->start < known.end; ++seen) {
    if (seen->agrees_with(known)) return true;
  }
  return false;
}

/// Whether the process has lost code that it could not have unloaded.
bool is_other_program(const Process& process, const Snapshot& snapshot, const std::vector<Range>& ranges) {
  bool other = false;
  process.space.each([&](const Range& known) {
    const bool covered = snapshot.whole || known.start < ranges.front().end;
    other = other ||
            (known.permanent && covered && known.since <= snapshot.began && !is_confirmed(known, ranges));
  });
  return other;
}

/// Finds the ranges to map into a process's space, to bring it in line with a snapshot.
class Comparison {
 public:
  Comparison(const Process& process, const Snapshot& snapshot, const Foresight& foresight)
      : process_(process),
        snapshot_(snapshot),
        lost_(foresight.lost),
        last_change_(std::min(snapshot.ended, std::max(foresight.lost.mappings, foresight.mapped))) {}

  void compare(const Range& seen) {
    for (std::uint64_t address = seen.start; address < seen.end;) {
      const Range* known = process_.space.from(address);
      if (known == nullptr || known->start > address) {
        Range& added = fresh.emplace_back(seen.part(address, known != nullptr ? known->start : seen.end));
        added.since = seen.permanent ? std::min(lost_.programs, snapshot_.ended) : last_change_;
        address = added.end;
      } else {
        compare(known->part(address, seen.end), seen.part(address, known->end));
        address = known->end;
      }
    }
  }

  /// What the snapshot lacks has been unmapped, or was left out. Records that are lost may concern it.
  void doubt_the_rest(const std::vector<Range>& ranges) {
    process_.space.each([&](const Range& known) {
      if (known.permanent || known.unsettled > 0 || known.since >= lost_.mappings ||
          is_confirmed(known, ranges))
        return;
      Range& doubted = amended.emplace_back(known);
      doubted.unsettled = 1;
      if (process_.checked >= lost_.mappings) doubted.since = lost_.mappings;  // It stays as sure as it was.
    });
  }

  std::vector<Range> amended;  ///< To be mapped first.
  std::vector<Range> fresh;

 private:
  void compare(Range known, Range seen) {
    if (known.since > snapshot_.began) return;
    if (!known.agrees_with(seen)) {
      seen.since = snapshot_.ended;
      seen.unsettled = Range::kSnapshotsToSettle;
      fresh.push_back(std::move(seen));
    } else if (known.unsettled > 0 || (seen.permanent && !known.permanent)) {
      known.permanent = known.permanent || seen.permanent;
      known.unsettled = known.permanent ? 0 : known.unsettled - 1;
      if (known.unsettled > 0 && known.since < lost_.mappings) known.since = snapshot_.began;
      amended.push_back(std::move(known));
    }
  }

  const Process& process_;
  const Snapshot& snapshot_;
  const LostUntil& lost_;
  const Nanos last_change_;
};

}  // namespace

void ProcessTable::install(const Snapshot& snapshot, const std::vector<Range>& ranges,
                           const Foresight& foresight, const std::function<void(Range&)>& open) {
  Process& process = at(snapshot.pid);
  if (process.born > snapshot.began) return;
  if (!ranges.empty() && process.checked < foresight.lost.programs &&
      is_other_program(process, snapshot, ranges)) {
    process.trusted_from = std::min(foresight.lost.code(), snapshot.began);
    forget_program(process, process.trusted_from);
    process.space = {};
  }
  install_threads(process, snapshot, foresight);
  // A process that is ending has no memory left to show, yet its last samples may still come.
  if (ranges.empty() && (!process.space.empty() || snapshot.threads.empty())) return;

  Comparison comparison(process, snapshot, foresight);
  comparison.doubt_the_rest(ranges);
  for (const Range& seen : ranges) comparison.compare(seen);
  if (!comparison.amended.empty() || !comparison.fresh.empty()) process.generation = ++generations_;
  for (Range& range : comparison.amended) grow(process.space.map(std::move(range)));
  for (Range& range : comparison.fresh) {
    open(range);
    if (range.image) grow((kImageBytes + range.file->path.size()) / range.image.use_count());
    grow(process.space.map(std::move(range)));
  }
  process.complete = snapshot.whole;
  process.checked = std::max(process.checked, snapshot.began);
}

void ProcessTable::install_threads(Process& process, const Snapshot& snapshot, const Foresight& foresight) {
  for (const auto& [tid, name] : snapshot.threads) {
    const auto known = process.threads.find(tid);
    const bool named = known != process.threads.end() && known->second.has_name;
    if (named && known->second.named_at >= foresight.lost.thread_names()) continue;
    // The record that is yet to come says when the name changed, unless later ones were lost.
    if (named && foresight.renamed >= foresight.lost.thread_names() && known->second.name != name) continue;
    name_thread(process, tid, name, snapshot.began);
  }
  for (const std::uint32_t tid : snapshot.gone_threads) {
    const Thread& thread = process.threads[tid];
    if (thread.ended == kNever && thread.named_at <= snapshot.began) end_thread(process, tid, snapshot.ended);
  }
  if (snapshot.threads.empty()) return;
  if (process.cgroup.empty()) process.renames += 1;  // Its tasks were made without one.
  grow(snapshot.cgroup.size());
  process.parent = snapshot.parent;
  process.cgroup = snapshot.cgroup;
  process.cgroup_read = snapshot.began;
}

void ProcessTable::share_ranges(std::uint32_t pid, std::uint32_t donor, const std::vector<Range>& ranges) {
  const Process* other = find(donor);
  if (other == nullptr) return;
  AddressSpace space = other->space;
  other->space.each([&](const Range& known) {
    const auto seen = std::ranges::lower_bound(ranges, known.start, {}, &Range::start);
    const bool same = seen != ranges.end() && seen->start == known.start && seen->end == known.end &&
                      seen->file == known.file && seen->agrees_with(known);
    if (!same) grow(space.unmap(known.start, known.end));
  });
  at(pid).space = std::move(space);
}

}  // namespace pmc::process
