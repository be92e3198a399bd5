// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/runtimes/known_code.h"

#include <algorithm>

#include "collect/aggregate/fingerprint.h"

namespace pmc::collect {

void KnownCode::Entry::locate(const pmcs_runtime_frame& frame, std::vector<CodeLocation>& locations) const {
  constexpr std::uint32_t kLongestCode = 1U << 24U;
  locations.insert(locations.end(), scopes.begin(), scopes.end());
  const std::uint32_t position = frame.position - origin;
  if (scopes.size() != 1 || position >= kLongestCode) return;
  const auto after = std::ranges::upper_bound(lines, position, {}, &runtimes::LineRow::position);
  if (after != lines.begin()) locations.back().offset = std::prev(after)->line;
}

std::size_t KnownCode::KeyHash::operator()(const Key& key) const {
  return aggregate::fingerprint_of(key)[0];
}

KnownCode::Key KnownCode::key_of(const pmcs_runtime_frame& frame) {
  return {frame.code, frame.name, frame.file, std::uint64_t{frame.tag} << 32U | frame.first_line,
          frame.variant};
}

KnownCode::Entry& KnownCode::entry_of(const pmcs_runtime_frame& frame, Nanos time) {
  const auto [found, added] = entries_.try_emplace(key_of(frame));
  if (added) bytes_ += found->second.bytes = kEntryBytes;
  found->second.used = time;
  return found->second;
}

void KnownCode::ask(Entry& entry, const pmcs_runtime_frame& frame, const std::shared_ptr<Inquiry>& inquiry) {
  if (std::exchange(entry.inquiry, inquiry) != inquiry) inquiry->questions.push_back({frame, entry.tag});
}

// Where other code ran just before, it may have been that which a sample met.
Nanos KnownCode::note_extent(const runtimes::Answer& answer, Nanos now) {
  constexpr Nanos kLately = 2 * kSecond;
  const auto [start, end] = answer.extent;
  if (start == end) return 0;
  Extent extent{end, answer.tag, 0, now};
  for (auto next = extents_.lower_bound(end);
       next != extents_.begin() && std::prev(next)->second.end > start;) {
    const Extent& old = std::prev(next)->second;
    const bool is_same = old.tag == answer.tag;
    extent.since = std::max(extent.since, is_same ? old.since : old.seen > now - kLately ? now : 0);
    reuses_ += is_same ? 0 : 1;
    next = extents_.erase(std::prev(next));
  }
  extents_[start] = extent;
  return extent.since;
}

void KnownCode::renew(Entry& entry, const runtimes::Answer& answer, const Inquiry& inquiry,
                      std::span<const std::shared_ptr<Image>> images) {
  entry.since = std::max(
      {epoch_began_, note_extent(answer, inquiry.ended), entry.tag != 0 ? inquiry.ended : entry.checked});
  entry.tag = answer.tag;
  entry.rule = answer.rule;
  entry.origin = answer.origin;
  entry.lines = answer.lines;
  entry.scopes.clear();
  for (const auto& [function, line] : answer.scopes) entry.scopes.push_back({images[function], line});
  bytes_ -= entry.bytes;
  bytes_ += entry.bytes = static_cast<std::uint32_t>(kEntryBytes + std::span(entry.scopes).size_bytes() +
                                                     std::span(entry.lines).size_bytes());
}

void KnownCode::learn(const Inquiry& inquiry, FunctionImages& functions) {
  const runtimes::Answers& all = inquiry.answers;
  if (!all.answers.empty() && std::exchange(epoch_, all.epoch) != all.epoch) {
    epoch_began_ = inquiry.ended;
    reuses_ += 1;
  }
  std::vector<std::shared_ptr<Image>> images;
  images.reserve(all.functions.size());
  for (const runtimes::SourceFunction& function : all.functions)
    images.push_back(functions.image_of(runtime_, function, inquiry.coming.user));
  for (std::size_t index = 0; index < inquiry.questions.size(); ++index) {
    const pmcs_runtime_frame& frame = inquiry.questions[index].frame;
    const auto found = entries_.find(key_of(frame));
    if (found == entries_.end()) continue;
    Entry& entry = found->second;
    if (entry.inquiry.get() == &inquiry) entry.inquiry.reset();
    if (index >= all.answers.size()) continue;
    const runtimes::Answer& answer = all.answers[index];
    if (answer.same && answer.tag != entry.tag) continue;  // It has been forgotten meanwhile.
    const auto has_image = [&](const auto& scope) { return images[scope.function] != nullptr; };
    if (answer.tag == entry.tag) {
      const auto after = extents_.upper_bound(frame.code);
      if (after != extents_.begin() && std::prev(after)->second.tag == entry.tag)
        std::prev(after)->second.seen = inquiry.ended;
    } else if (!std::ranges::all_of(answer.scopes, has_image)) {
      entry.tag = 0;  // There is no room for its names now, and the next sample asks again.
    } else if (frame.tag == 0 || answer.tag != 0) {
      renew(entry, answer, inquiry, images);
    }
    entry.checked = inquiry.began;
    entry.reuses = reuses_;
  }
}

void KnownCode::forget_unused_since(Nanos time) {
  std::erase_if(entries_, [&](const auto& entry) {
    const bool goes = entry.second.used < time;
    bytes_ -= goes ? entry.second.bytes : 0;
    return goes;
  });
  std::erase_if(extents_, [time](const auto& entry) { return entry.second.seen < time; });
}

void KnownCode::halve() {
  std::vector<Nanos> times;
  times.reserve(entries_.size());
  for (const auto& [key, entry] : entries_) times.push_back(entry.used);
  const auto middle = times.begin() + static_cast<std::ptrdiff_t>(times.size() / 2);
  std::ranges::nth_element(times, middle);
  forget_unused_since(times.empty() ? INT64_MAX : *middle + 1);
}

}  // namespace pmc::collect
