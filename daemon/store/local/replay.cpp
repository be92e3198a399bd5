// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/replay.h"

#include <algorithm>
#include <set>

#include "base/model/index.h"
#include "base/text/escape.h"
#include "store/local/local_scan.h"

namespace pmc::store {
namespace {

bool is_same_run(const Run& stored, const Run& streamed) {
  return stored.started == streamed.started && stored.boot_id == streamed.boot_id &&
         text::valid_utf8(stored.host) == streamed.host;
}

std::uint64_t samples_in(const Window& window) {
  std::uint64_t samples = 0;
  for (const Count& count : window.counts) samples += count.samples;
  return samples;
}

// A digest is the sum of all totals, and of each sample times a factor for its offset. Late names change
// which function that lies in, and leave the offset as it is.
std::uint64_t digest_factor(std::uint64_t offset) {
  return mix(1, offset) | 1U;
}

std::uint64_t digest_of(const Window& window) {
  std::uint64_t digest = 0;
  for (const Count& count : window.counts)
    digest += count.total + count.samples * digest_factor(window.frames.at(count.key.frame).offset);
  return digest;
}

/// A window with folded functions has none. `starts` remembers where the other functions start.
std::optional<std::uint64_t> digest_of(LocalScan& reader, WindowId window,
                                       std::map<Id, std::uint64_t>& starts) {
  const Detail detail = reader.detail(window, Depth::rows);
  std::uint64_t digest = 0;
  for (const Row& row : detail.rows) {
    const Id function = detail.groups[row.group].key.code;
    auto start = starts.find(function);
    if (start == starts.end()) {
      const StoredFunction stored = reader.function(function);
      if (stored.folded) return std::nullopt;
      start = starts.emplace(function, stored.function.start).first;
    }
    digest += row.total + row.samples * digest_factor(start->second + row.offset);
  }
  return digest;
}

}  // namespace

Replay::Replay(Writer& writer, const std::string& dir, const Run& run, ReplayTotals& totals)
    : writer_(&writer), dir_(dir), run_(run), totals_(&totals) {
  LocalScan reader(dir);
  std::map<RunId, Held*> last_of;
  std::set<RunId> whole;
  for (const StoredRun& stored : reader.runs()) {
    if (is_same_run(stored.run, run)) last_of[stored.id] = nullptr;
    if (stored.replayed && stored.ended) whole.insert(stored.id);
  }
  if (last_of.empty()) return;
  std::map<Id, std::uint64_t> starts;
  for (const WindowSpan& hour : reader.hours()) {
    if (!last_of.contains(hour.run)) continue;
    for (WindowSpan& window : reader.windows(hour)) {
      window.run = hour.run;
      Held& held = held_.emplace(window.from, Held{window})->second;
      for (const Group& group : reader.summary(window.id).groups) held.samples += group.amount.samples;
      if (window.level == RollupLevel::window) held.digest = digest_of(reader, window.id, starts);
      last_of[hour.run] = &held;
      run_ends_[hour.run] = window.to;
    }
  }
  for (const auto& [id, last] : last_of) {
    if (last != nullptr) {
      last->may_be_cut = !whole.contains(id);
    } else {
      stored_as_ = id;  // It was begun, but has no window.
      writer.resume_run(id, run.started);
    }
  }
}

Replay::Match Replay::match(const Held& held, const Window& window, bool cut) {
  if (held.span.last > held.span.id) return Match::rolled_up;
  const std::uint64_t samples = samples_in(window);
  const WallTime end = window.from + window.duration;
  if (cut ? samples <= held.samples
          : samples == held.samples && end == held.span.to &&
                (!held.digest || held.digest == digest_of(window))) {
    return Match::held;
  }
  return held.may_be_cut && samples > held.samples && end >= held.span.to ? Match::continued : Match::none;
}

void Replay::add(const Window& window, bool cut) {
  const std::uint64_t samples = samples_in(window);
  if (rolled_windows_ > 0) {
    pass_rolled_up(samples);
    return;
  }
  const auto [first, last] = held_.equal_range(window.from);
  const auto found = std::find_if(
      first, last, [&](const auto& entry) { return match(entry.second, window, cut) != Match::none; });
  if (found == last) {
    if (first != last && resumed_) {
      throw Error("this stream begins as a run in " + dir_ + " does, and then differs from it",
                  "replay it into another folder");
    }
    if (first != last) held_.clear();  // It is another run, under the same name.
    // A run's windows are stored in order, so those that it lacks before others form a run of their own.
    if (resumed_ &&
        std::ranges::any_of(held_, [&](const auto& entry) { return entry.second.span.run == stored_as_; }))
      end();
    store(window, cut, 0);
    totals_->added += samples;
    return;
  }
  const Held held = held_.extract(found).mapped();
  // Runs that have another window at that time only share the name.
  std::set<RunId> namesakes;
  for (auto [other, stop] = held_.equal_range(window.from); other != stop; ++other) {
    if (other->second.span.run != held.span.run) namesakes.insert(other->second.span.run);
  }
  if (!namesakes.empty()) {
    std::erase_if(held_, [&](const auto& entry) { return namesakes.contains(entry.second.span.run); });
  }
  enter(held);
  const Match how = match(held, window, cut);
  if (how == Match::rolled_up) {
    rolled_windows_ = held.span.last - held.span.id + 1;
    rolled_samples_ = held.samples;
    pass_rolled_up(samples);
  } else if (how == Match::continued) {
    store(window, cut, held.span.id);
    totals_->held += held.samples;
    totals_->added += samples - held.samples;
  } else {
    totals_->held += samples;
  }
}

void Replay::enter(const Held& held) {
  if (stored_as_ && stored_as_ != held.span.run) end();
  stored_as_ = held.span.run;
  resumed_ = true;
  writer_->resume_run(held.span.run, run_ends_.at(held.span.run));
}

void Replay::pass_rolled_up(std::uint64_t samples) {
  const std::uint64_t held = std::min(samples, rolled_samples_);
  rolled_samples_ -= held;
  --rolled_windows_;
  totals_->held += held;
  totals_->left_out += samples - held;
}

void Replay::store(const Window& window, bool cut, WindowId replaced) {
  if (!stored_as_) stored_as_ = writer_->begin_run(run_, true);
  if (cut) writer_->break_hour();  // So it can be replaced, even after a roll-up.
  if (!writer_->append(window, replaced)) throw Error(writer_->health().problem);
}

void Replay::end() {
  writer_->end_run();
  stored_as_.reset();
  resumed_ = false;
}

}  // namespace pmc::store
