// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/jit/jit_history.h"

#include <algorithm>

namespace pmc::symbols {
namespace {

constexpr std::size_t kSegmentMemory = 768U << 10U;
/// Each rewriting of a file begins a segment, however small.
constexpr std::size_t kMostSegments = 64;
constexpr std::size_t kMostRecoveries = 16;
constexpr std::size_t kFewestRecovered = 16;
/// How many steps of a file's growth are kept, before and after it has first been read.
constexpr std::size_t kFewSteps = 7;
constexpr std::size_t kManySteps = 127;
/// A short record of a move repeats a name, which may be long. Past this in one piece, moved code has none.
constexpr std::size_t kMostMovedNames = 1U << 20U;

}  // namespace

JitHistory::Match JitHistory::Place::during(Nanos from, Nanos to) const {
  if (unread_since_ <= to) return {Match::unread};
  std::size_t count = 0;
  bool held = false;
  for (; !held && count < codes_.size() && to < valid_until_[count]; ++count)
    held = codes_[count].arrival.latest <= from;
  if (!held && from < lost_until_) return {Match::ambiguous};
  if (!held && (before_ != Match::absent || count == 0)) return {before_};
  const JitCode& holder = codes_[count - 1];
  const auto is_rival = [&](const JitCode& code) {
    return code.arrival.earliest <= to &&
           (code.name_hash != holder.name_hash || code.name.size() != holder.name.size());
  };
  if (holder.name.empty() || std::any_of(codes_.data(), &holder, is_rival)) return {Match::ambiguous};
  return {Match::found, holder};
}

void JitHistory::find(std::uint64_t address, Nanos since, Place& place) const {
  place.codes_.clear();
  place.valid_until_.clear();
  place.before_ = Match::ambiguous;
  place.lost_until_ = lost_until_;
  place.unread_since_ = unread_since();
  if (place.unread_since_ <= since) return;
  place.effort_ = std::min(place.effort_ + kMeanCandidates, kMostCandidates);
  // Returns whether to go on to older entries.
  const auto search = [&](const JitTable& table, Nanos valid_until) {
    if (!table.covering(address, place.codes_, place.effort_)) return false;
    place.valid_until_.resize(place.codes_.size(), valid_until);
    return place.codes_.empty() || place.codes_.back().arrival.latest > since ||
           place.valid_until_.back() != kAlways;
  };
  for (auto segment = segments_.rbegin(); segment != segments_.rend(); ++segment) {
    if (!search(segment->table, segment->valid_until)) return;
  }
  if (forgotten_bytes() > 0) {
    const auto recovered = std::ranges::find_if(recovered_, [&](const Recovered& part) {
      return part.position == kept_from_ && std::ranges::binary_search(part.addresses, address);
    });
    if (recovered == recovered_.end()) place.before_ = Match::forgotten;
    if (recovered == recovered_.end() || !search(recovered->table, kAlways)) return;
  }
  place.before_ = Match::absent;
}

void JitHistory::start_over(Nanos time, std::uint64_t skipped) {
  if (unread_bytes() > 0 || forgotten_bytes() > 0) lost_until_ = time;
  for (Segment& segment : segments_) {
    segment.rewritten = segment.rewritten.value_or(time);
    segment.valid_until = std::min(segment.valid_until, unread_since());
  }
  skipped_ = kept_from_ = position_ = parsed_size_ = size_ = skipped;
  growth_ = JitGrowth();
  recovered_.clear();
  ++version_;
}

void JitHistory::grow(std::uint64_t size, Arrival arrival) {
  if (size <= size_) return;
  size_ = size;
  growth_.add(size, arrival);
  growth_.keep_at_most(has_begun() ? kManySteps : kFewSteps);
}

Nanos JitHistory::unread_since() const {
  return unread_bytes() > 0 ? growth_.arrival_of(parsed_size_ + 1).earliest : kAlways;
}

bool JitHistory::is_recovering() const {
  return !recovered_.empty() && recovered_.back().position < kept_from_;
}

std::uint64_t JitHistory::bytes_to_recover() const {
  return is_recovering() ? kept_from_ - recovered_.back().position : 0;
}

std::optional<JitHistory::Step> JitHistory::next_step() const {
  if (is_recovering() && !(recovered_last_ && unread_bytes() > 0))
    return Step{{format_, recovered_.back().position, kept_from_}, true, version_};
  if (unread_bytes() > 0) return Step{{format_, position_, size_}, false, version_};
  return std::nullopt;
}

Arrival JitHistory::arrival_of(const code::JitEntry& entry, Nanos now) const {
  // A time from the future is on some other clock.
  const bool timed = entry.time > 0 && entry.time <= now + kSecond;
  return timed ? Arrival{entry.time, entry.time} : growth_.arrival_of(entry.end);
}

void JitHistory::Recovered::offer(const JitCode& code) {
  const auto first = std::ranges::lower_bound(addresses, code.start);
  if (first != addresses.end() && *first - code.start < code.size) table.add(code);
}

void JitHistory::accept(const Step& step, const code::JitPiece& piece, Nanos now) {
  recovered_last_ = step.recovers;
  if (!step.recovers) {
    accept_new(piece, now);
    parsed_size_ = piece.more ? std::max(parsed_size_, position_) : step.request.size;
    return;
  }
  if (!piece.more && piece.reached != step.request.size) {
    // An entry ended there when this part was first parsed, so it has been overwritten.
    const std::uint64_t size = size_;
    start_over(now);
    return grow(size, {now, now});
  }
  Recovered& recovered = recovered_.back();
  piece.each_entry([&](const code::JitEntry& entry, std::string_view name, bool is_unended) {
    if (!is_unended) recovered.offer({entry.start, entry.size, name, arrival_of(entry, now)});
  });
  recovered.table.update_index();
  recovered.position = piece.reached;
  if (is_recovering()) return;
  recovered.table.shrink_to_fit();
  most_recovered_ = std::min(kMostRecovered, most_recovered_ + most_recovered_ / 4);
}

void JitHistory::accept_new(const code::JitPiece& piece, Nanos now) {
  if (segments_.empty() || segments_.back().rewritten || segments_.back().table.memory() >= kSegmentMemory) {
    if (!segments_.empty()) segments_.back().table.shrink_to_fit();
    if (segments_.size() == kMostSegments) forget_old_entries();
    segments_.emplace_back();
  }
  JitTable& table = segments_.back().table;
  const bool first = table.size() == 0;
  std::size_t moved_names = 0;
  piece.each_entry([&](const code::JitEntry& entry, std::string_view name, bool is_unended) {
    if (is_unended) {
      table.update_index();
      if (!latest_name(entry.start, entry.size).empty()) return;  // Half a line replaces nothing.
    }
    std::string moved;
    if (entry.moved_from != 0 && moved_names < kMostMovedNames)
      moved = latest_name(entry.moved_from, entry.size);
    moved_names += moved.size();
    table.add({entry.start, entry.size, entry.moved_from != 0 ? moved : name, arrival_of(entry, now)});
  });
  table.update_index();
  if (first) table.shrink_to_fit();  // A small map is often written once.
  segments_.back().end = position_ = piece.reached;
}

std::string_view JitHistory::latest_name(std::uint64_t start, std::uint32_t size) const {
  for (auto segment = segments_.rbegin(); segment != segments_.rend(); ++segment) {
    if (segment->valid_until != kAlways) break;
    if (const auto name = segment->table.name_of(start, size)) return *name;
  }
  return {};
}

void JitHistory::recover(std::vector<std::uint64_t> addresses) {
  if (is_recovering() || forgotten_bytes() == 0) return;
  if (recovered_.size() == kMostRecoveries) recovered_.erase(recovered_.begin());
  addresses.resize(std::min(addresses.size(), most_recovered_));
  addresses.shrink_to_fit();
  recovered_.push_back({.addresses = std::move(addresses), .position = skipped_});
}

bool JitHistory::forget_old_entries() {
  if (segments_.empty()) return false;
  const Segment& oldest = segments_.front();
  if (oldest.rewritten) {
    lost_until_ = std::max(lost_until_, *oldest.rewritten);
  } else {
    for (Recovered& recovered : recovered_) {
      if (recovered.position != kept_from_) continue;
      for (std::size_t i = 0; i < oldest.table.size(); ++i) recovered.offer(oldest.table[i]);
      recovered.table.update_index();
      recovered.position = oldest.end;
    }
    kept_from_ = oldest.end;
  }
  segments_.erase(segments_.begin());
  if (segments_.empty()) segments_.shrink_to_fit();
  return true;
}

bool JitHistory::forget_more() {
  if (!recovered_.empty()) {
    if (recovered_.size() == 1) {
      most_recovered_ = std::max(kFewestRecovered, recovered_.front().addresses.size() / 2);
      ++version_;
    }
    recovered_.erase(recovered_.begin());
  } else if (growth_.steps() > kFewSteps) {
    growth_.keep_at_most(kFewSteps);
  } else {
    return false;
  }
  return true;
}

std::size_t JitHistory::memory() const {
  std::size_t memory = growth_.steps() > kFewSteps ? growth_.memory() : 0;
  for (const Segment& segment : segments_) memory += sizeof segment + segment.table.memory();
  for (const Recovered& part : recovered_)
    memory += sizeof part + part.table.memory() + part.addresses.capacity() * sizeof part.addresses[0];
  return memory;
}

}  // namespace pmc::symbols
