// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/jit/jit_questions.h"

#include <algorithm>

namespace pmc::collect {

/// One call of answer().
struct JitQuestions::Round {
  RuntimeCode& code;
  std::size_t allowance;
  std::size_t& spare;
  Nanos seen_until;  ///< What the runtime wrote after this time is not known.
  RuntimeCode::Place place;
  std::vector<std::uint64_t> forgotten;
};

std::size_t JitQuestions::ask(std::span<const std::uint64_t> addresses, Nanos from, Nanos to,
                              bool for_child) {
  const auto number = static_cast<std::uint32_t>(intervals_.size());
  intervals_.push_back({lookups_.size(), from, to, for_child});
  for (const std::uint64_t address : addresses) {
    open_.push_back(lookups_.size());
    lookups_.push_back({address, number});
  }
  basis_ = {};
  return number;
}

void JitQuestions::answer(Runtime& runtime, std::size_t allowance, std::size_t& spare, bool at_once) {
  const Nanos looked = runtime.looked();
  const bool fresh = looked >= runtime.asked;
  runtime.with_code([&](RuntimeCode& code) {
    is_final_ = looked == process::kNever && code.bytes_behind() == 0;
    if (code.version() == basis_.version && fresh == basis_.fresh &&
        (!cut_short_ || allowance <= basis_.allowance))
      return;
    basis_ = {code.version(), fresh, allowance};
    cut_short_ = false;
    Round round{code, allowance, spare, fresh ? INT64_MAX : looked};
    answer_window(round);
    answer_waiting(round);
    // More entries could push out those whose names wait for the next window.
    if (round.forgotten.empty() || cut_short_) return;
    std::ranges::sort(round.forgotten);
    round.forgotten.erase(std::unique(round.forgotten.begin(), round.forgotten.end()), round.forgotten.end());
    code.recover(round.forgotten, at_once);
  });
}

std::pair<std::string_view, std::uint32_t> JitQuestions::name_of(Round& round, std::uint64_t address,
                                                                 Nanos to, const RuntimeCode::Match& match) {
  using Match = RuntimeCode::Match;
  if (to > round.seen_until) return {{}, kUnread};
  if (match.kind == Match::forgotten) round.forgotten.push_back(address);
  if (match.kind == Match::absent) return {{}, kUnannounced};
  if (match.kind == Match::ambiguous) return {{}, kAmbiguous};
  if (match.kind != Match::found) return {{}, kUnread};
  return {round.code.plain_name(match.code.name).value_or(""), kUnread};
}

bool JitQuestions::may_spend(const Round& round, std::string_view name) {
  if (name_bytes_ + name.size() > round.allowance) {
    cut_short_ = true;
    if (name_bytes_ > 0 || name.size() > round.spare) return false;
    round.spare -= name.size();
  }
  name_bytes_ += name.size();
  return true;
}

void JitQuestions::answer_window(Round& round) {
  open_addresses_ = newly_unread_ = 0;
  if (open_.empty()) return;
  const Nanos since = std::ranges::min(intervals_, {}, &Interval::from).from;
  const auto address_of = [this](std::uint32_t i) { return lookups_[i].address; };
  if (!std::ranges::is_sorted(open_, {}, address_of)) std::ranges::sort(open_, {}, address_of);
  std::optional<std::uint64_t> placed;
  std::optional<std::uint64_t> counted;
  for (const std::uint32_t i : open_) {
    auto& [address, interval, answer] = lookups_[i];
    if (std::exchange(placed, address) != address) round.code.find(address, since, round.place);
    const Nanos to = intervals_[interval].to;
    RuntimeCode::Match match = round.place.during(intervals_[interval].from, to);
    const bool came_later = match.kind == RuntimeCode::Match::found
                                ? match.code.arrival.earliest > to
                                : match.kind == RuntimeCode::Match::absent;
    if (intervals_[interval].for_child && came_later) match.kind = RuntimeCode::Match::ambiguous;
    const auto [name, why_not] = name_of(round, address, to, match);
    answer = why_not;
    if (!name.empty()) {
      const std::pair key(match.code.start, match.code.name_hash);
      if (const auto known = function_indices_.find(key); known != function_indices_.end()) {
        answer = known->second;
      } else if (may_spend(round, name)) {
        answer = function_indices_[key] = functions_.size();
        functions_.push_back({0, match.code.start, match.code.size, std::string(name)});
      }
    }
    if (answer < kUnannounced || std::exchange(counted, address) == address || waiting_.contains(address))
      continue;
    ++open_addresses_;
    if (answer == kUnread) ++newly_unread_;
  }
  std::erase_if(open_, [this](std::uint32_t i) { return lookups_[i].answer < kUnannounced; });
}

void JitQuestions::answer_waiting(Round& round) {
  unread_ = 0;
  for (auto entry = waiting_.begin(); entry != waiting_.end();) {
    auto& [address, waiting] = *entry;
    if (waiting.state != kAmbiguous) {
      round.code.find(address, waiting.from, round.place);
      const auto [name, why_not] =
          name_of(round, address, waiting.to, round.place.during(waiting.from, waiting.to));
      if (!name.empty() && may_spend(round, name)) {
        late_.push_back({0, address, 1, std::string(name)});
        entry = waiting_.erase(entry);
        continue;
      }
      waiting.state = why_not;
    }
    if (waiting.state == kUnread) ++unread_;
    ++entry;
  }
}

void JitQuestions::begin_window(Runtime& runtime, FrameWriter& writer, std::vector<Function>& late_names,
                                std::size_t most_waiting) {
  if (in_window() || !late_.empty()) module_ = writer.add(runtime.module());
  for (Function& function : std::exchange(late_, {})) {
    function.module = module_;
    late_names.push_back(std::move(function));
  }
  most_waiting_ = most_waiting;
  while (waiting_.size() > most_waiting) {
    const Waiting abandoned = waiting_.extract(std::prev(waiting_.end())).mapped();
    abandoned_from_ = std::min(abandoned_from_, abandoned.from);
    if (abandoned.state == kUnread) --unread_;
  }
  function_indices_.clear();
  in_window_.assign(functions_.size(), UINT32_MAX);
  if (!in_window()) end_window();
}

bool JitQuestions::wait_for_name(const Lookup& lookup) {
  const Interval& interval = intervals_[lookup.interval];
  auto entry = waiting_.find(lookup.address);
  if (entry == waiting_.end()) {
    if (waiting_.size() >= most_waiting_) return false;
    if (lookup.answer == kUnannounced && waiting_.size() - unread_ >= kMostUnannounced) return false;
    entry = waiting_.emplace(lookup.address, Waiting{abandoned_from_, interval.to, kUnannounced}).first;
  }
  Waiting& waiting = entry->second;
  if (waiting.state == kAmbiguous) return false;
  waiting.from = std::min(waiting.from, interval.from);
  waiting.to = std::max(waiting.to, interval.to);
  if (lookup.answer == kUnread && std::exchange(waiting.state, kUnread) != kUnread) ++unread_;
  return true;
}

std::vector<Frame> JitQuestions::frames(std::size_t number, FrameWriter& writer,
                                        std::span<const Frame> inherited) {
  const bool last = number + 1 == intervals_.size();
  const std::size_t end = last ? lookups_.size() : intervals_[number + 1].first;
  std::vector<Frame> frames;
  for (std::size_t i = intervals_[number].first; i < end; ++i) {
    const Lookup& lookup = lookups_[i];
    if (lookup.answer < functions_.size()) {
      std::uint32_t& function = in_window_[lookup.answer];
      if (function == UINT32_MAX) function = writer.frame(module_, functions_[lookup.answer], 0).function;
      frames.push_back({function, lookup.address});
      continue;
    }
    if (const std::size_t own = frames.size(); lookup.answer == kUnannounced && own < inherited.size() &&
                                               writer.function_of(inherited[own]).size > 0) {
      frames.push_back(inherited[own]);
      continue;
    }
    // An address that waits is stored apart from the rest of the unnamed code.
    const bool waits = lookup.answer != kAmbiguous && wait_for_name(lookup);
    const std::uint64_t start = waits ? lookup.address : 0;
    frames.push_back(writer.frame(module_, {0, start, waits ? 1U : 0U, "[jit]", false}, start));
  }
  if (last) end_window();
  return frames;
}

void JitQuestions::end_window() {
  // Swapping frees the memory, which clear() would keep.
  std::vector<Interval>().swap(intervals_);
  std::vector<Lookup>().swap(lookups_);
  std::vector<std::uint32_t>().swap(open_);
  std::vector<Function>().swap(functions_);
  std::vector<std::uint32_t>().swap(in_window_);
  open_addresses_ = newly_unread_ = name_bytes_ = 0;
  // A recovery may have been put off, and is asked for again.
  if (unread_ > 0) basis_ = {};
}

bool JitQuestions::expects_names(const Runtime& runtime) const {
  if (!late_.empty()) return true;
  if (waiting_.empty() || runtime.is_closed()) return false;
  return unread_ > 0 || !is_final_;
}

Nanos JitQuestions::unnamed_from() const {
  Nanos from = abandoned_from_;
  for (const auto& [address, waiting] : waiting_) from = std::min(from, waiting.from);
  return from;
}

}  // namespace pmc::collect
