// SPDX-License-Identifier: GPL-2.0-or-later
// Works out frames from instructions alone, by following the stack pointer along every branch.
#pragma once

#include <pmcsample/arm64_code.h>

#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

namespace pmc::unwind {

/// Gets rules in ascending order. The places count from the start of the traced code.
using RuleSink = std::function<void(uint64_t begin, uint64_t end, const pmcs_unwind_rule& rule)>;

struct TracedCode {
  std::span<const uint8_t> bytes;
  std::vector<uint32_t> entries;  ///< Some places at which functions begin.
  bool only_stubs = false;        ///< It has no jump tables.
  uint32_t first_function = 0;    ///< The code before it is reached only by jumps.
};

/// What one instruction does.
template <typename Frame>
struct TracedStep {
  uint32_t length = 0;  ///< 0 if it is no instruction.
  pmcs_flow flow = PMCS_FLOW_ON;
  std::optional<int64_t> distance;  ///< To the target of a direct branch or call, from its own start.
  bool pads = false;
  bool traps = false;
  bool opens_frame = false;  ///< Many functions begin so.
  Frame after;
};

/// A `Reader` has `Frame`, `step(bytes, frame)`, `rule(frame)` and `follows_filling(bytes, at)`. A `Frame{}`
/// is that at a function's entry. Its `depth()` is how far the stack pointer has moved since, if that is
/// known, and `has_record()` tells whether the frame pointer points to its own frame record.
///
/// Compiled code has the same frame on every way to an instruction, and none when it returns. That tells
/// the cases of a jump table from functions, and finds the calls that never return.
template <typename Reader>
class FlowTracer {
 public:
  explicit FlowTracer(const TracedCode& code)
      : code_(code),
        visits_(code.bytes.size()),
        is_entry_(code.bytes.size()),
        effort_(8 * code.bytes.size() + 256) {
    for (const uint32_t entry : code.entries) add_entry(entry);
  }

  void trace(const RuleSink& emit) {
    trace_entries();
    for (const uint32_t entry : code_.entries) give_up_if_unseen(entry);
    for (uint32_t at = code_.first_function; at < visits_.size() && effort_ > 0;) {
      at = visits_[at] != kUnseen ? at + 1 : trace_unreached(at);
    }
    uint32_t begin = 0;
    for (uint32_t at = 1; at <= visits_.size(); ++at) {
      if (at < visits_.size() && (visits_[at] == kInside || visits_[at] == visits_[begin])) continue;
      if (visits_[begin] >= kFirstFrame) emit(begin, at, Reader::rule(frames_[visits_[begin] - kFirstFrame]));
      begin = at;
    }
  }

 private:
  using Frame = typename Reader::Frame;
  // What visits_ holds for a byte. From kFirstFrame on, an instruction begins there, with that of frames_.
  static constexpr uint32_t kUnseen = 0;
  static constexpr uint32_t kInside = 1;
  static constexpr uint32_t kGivenUp = 2;
  static constexpr uint32_t kFirstFrame = 3;
  static constexpr uint32_t kNoCall = UINT32_MAX;

  struct Way {
    uint32_t at = 0;
    Frame frame;
    uint32_t last_call = kNoCall;  ///< In Attempt::calls.
    bool after_call = false;       ///< Only padding lies between, so the way may not exist.
    bool after_padding = false;
    bool by_jump = false;
  };
  struct PassedCall {
    uint32_t next;
    std::optional<int64_t> depth;
    uint32_t earlier;
  };
  struct Attempt {
    size_t frames_before = 0;
    std::deque<Way> ways;
    std::vector<PassedCall> calls;
    std::vector<std::pair<uint32_t, uint32_t>> seen;  ///< Each instruction's place and length.
    std::vector<uint32_t> called;
    std::vector<std::pair<uint32_t, Frame>> jumps;
    bool fails = false;
    bool made_record = false;
    bool is_confirmed = false;  ///< It returns, or joins other code, with the frame that it should have.
    std::optional<uint32_t> missed_entry;
  };

  void add_entry(uint64_t at) {
    if (at >= is_entry_.size() || is_entry_[at]) return;
    is_entry_[at] = true;
    entries_.push_back(at);
  }

  void trace_entries() {
    while (!entries_.empty()) {
      const uint32_t entry = entries_.front();
      entries_.pop_front();
      if (visits_[entry] == kUnseen) settle(entry, {}, false);
    }
  }

  /// A function that breaks the conventions is left to its frame pointer. Its blocks must not pass for
  /// functions.
  void give_up_if_unseen(uint32_t entry) {
    if (entry >= visits_.size() || visits_[entry] != kUnseen) return;
    for (uint32_t at = entry; at < visits_.size() && (at == entry || !is_entry_[at]); ++at) {
      if (visits_[at] == kUnseen) visits_[at] = kGivenUp;
    }
  }

  /// For a sure start of a function that has no symbol. Returns where to go on.
  uint32_t trace_function(uint32_t at) {
    is_entry_[at] = true;
    if (settle(at, {}, false)) {
      trace_entries();
      return at + 1;
    }
    for (uint32_t end = at; at < visits_.size() && visits_[at] == kUnseen && effort_ > 0; at = end) {
      const auto step = step_at(at, {});
      if (step.traps) break;
      end = at + std::max(step.length, Reader::kAlignment);
      if (step.flow == PMCS_FLOW_RETURN) return end;
    }
    return at;
  }

  /// Returns where to go on.
  uint32_t trace_unreached(uint32_t at) {
    const auto first = step_at(at, {});
    if (first.traps && first.length == 1) filled_until_ = at + 1;
    if (first.length == 0 || first.pads || first.traps)
      return at + std::max(first.length, Reader::kAlignment);
    if (at == filled_until_ ||
        (first.opens_frame && step_at(at + first.length, first.after).after.has_record()))
      return trace_function(at);
    // It may be a case of the function in which it lies, or else the next function.
    std::vector<Frame> candidates;
    const auto after = jumps_.upper_bound(at);
    if (!code_.only_stubs && after != jumps_.begin() && std::prev(after)->first >= last_entry_before(at))
      candidates.push_back(std::prev(after)->second);
    if (!code_.only_stubs && after != jumps_.end() && !has_entry(at, after->first))
      candidates.push_back(after->second);
    const bool in_function =
        std::ranges::any_of(candidates, [](const Frame& frame) { return frame.depth() != 0; });
    bool settled =
        std::ranges::any_of(candidates, [&](const Frame& frame) { return settle(at, frame, true); });
    if (!settled && settle(at, {}, in_function)) settled = is_entry_[at] = true;
    if (!settled && in_function && candidates.front().has_record())
      settled = settle(at, candidates.front(), false);
    trace_entries();
    return settled ? at + 1 : end_of_block(at);
  }

  /// For places that ascend.
  uint32_t last_entry_before(uint32_t at) {
    for (; looked_until_ < at; ++looked_until_) {
      if (is_entry_[looked_until_]) last_entry_ = looked_until_;
    }
    return last_entry_;
  }

  [[nodiscard]] bool has_entry(uint32_t from, uint32_t to) const {
    constexpr uint32_t kFarthestCase = 4096;
    const auto end = is_entry_.begin() + to;
    return to - from > kFarthestCase || std::find(is_entry_.begin() + from, end, true) != end;
  }

  uint32_t end_of_block(uint32_t at) {
    while (at < visits_.size() && visits_[at] == kUnseen) {
      const auto step = step_at(at, {});
      at += std::max(step.length, Reader::kAlignment);
      if (step.length == 0 || (step.flow != PMCS_FLOW_ON && step.flow != PMCS_FLOW_FORK)) break;
    }
    return at;
  }

  TracedStep<Frame> step_at(uint32_t at, const Frame& frame) {
    --effort_;
    return reader_.step(code_.bytes.subspan(at), frame);
  }

  /// Keeps what follows from this frame at this place, unless that contradicts itself or what is known.
  bool settle(uint32_t at, const Frame& frame, bool needs_confirming) {
    for (;;) {
      Attempt attempt{.frames_before = frames_.size(), .ways = {{at, frame}}};
      while (!attempt.ways.empty() && !attempt.fails) {
        Way way = std::move(attempt.ways.back());
        attempt.ways.pop_back();
        follow(way, attempt);
      }
      if (!attempt.fails && (attempt.is_confirmed || !needs_confirming)) {
        for (const uint32_t target : attempt.called) add_entry(target);
        jumps_.insert(attempt.jumps.begin(), attempt.jumps.end());
        return true;
      }
      for (const auto& [place, length] : attempt.seen) std::fill_n(&visits_[place], length, kUnseen);
      frames_.resize(attempt.frames_before);
      if (!attempt.missed_entry || is_entry_[*attempt.missed_entry]) return false;
      add_entry(*attempt.missed_entry);
    }
  }

  /// The way is `excess` deeper than it should be. So it would be, had it run on from a call that never
  /// returns into the next function.
  static void contradict(const Way& way, int64_t excess, Attempt& attempt) {
    if (way.after_call) return;
    attempt.fails = true;
    uint32_t call = way.last_call;
    while (call != kNoCall && attempt.calls[call].depth != excess) call = attempt.calls[call].earlier;
    if (call != kNoCall && excess != 0) attempt.missed_entry = attempt.calls[call].next;
  }

  void join(const Way& way, Attempt& attempt) {
    if (visits_[way.at] < kFirstFrame) return;
    const uint32_t index = visits_[way.at] - kFirstFrame;
    const Frame& known = frames_[index];
    const auto ours = way.frame.depth();
    const auto theirs = known.depth();
    if (known.has_record() && way.frame.has_record() && ours != theirs) return;
    if (!ours || !theirs) return;
    if (*ours != *theirs) return contradict(way, *ours - *theirs, attempt);
    attempt.is_confirmed = attempt.is_confirmed || (index < attempt.frames_before && !way.after_call);
  }

  void visit(uint32_t at, uint32_t length, const Frame& frame, Attempt& attempt) {
    if (frames_.size() == attempt.frames_before || !(frames_.back() == frame)) frames_.push_back(frame);
    visits_[at] = frames_.size() - 1 + kFirstFrame;
    uint32_t own = 1;
    for (; own < length && visits_[at + own] == kUnseen; ++own) visits_[at + own] = kInside;
    attempt.seen.emplace_back(at, own);
  }

  void follow(const Way& way, Attempt& attempt) {
    const auto depth = way.frame.depth();
    if (way.at >= visits_.size() || (is_entry_[way.at] && depth != 0)) return;
    // A runtime may move its return address above new arguments, and then jump to another function.
    if (way.by_jump && depth != 0 && Reader::follows_filling(code_.bytes, way.at))
      return attempt.called.push_back(way.at);
    if (visits_[way.at] != kUnseen) return join(way, attempt);
    const auto step = step_at(way.at, way.frame);
    // The call never returns, and this is the next function, even if that never returns either.
    if (way.after_call && way.after_padding && step.opens_frame) return attempt.called.push_back(way.at);
    attempt.made_record = attempt.made_record || way.frame.has_record();
    // A runtime's own routines may pop their return address, to drop their arguments.
    if (attempt.made_record && step.length != 0 && step.after.depth().value_or(0) < 0) return;
    if (step.length == 0 || effort_ <= 0 || step.after.depth().value_or(0) < 0) {
      const bool ran_on = way.after_call && effort_ > 0;
      attempt.fails = !ran_on;
      return;
    }
    if (step.flow == PMCS_FLOW_RETURN) {
      if (depth.value_or(0) != 0) return contradict(way, *depth, attempt);
      attempt.is_confirmed = attempt.is_confirmed || depth.has_value();
    }
    visit(way.at, step.length, step.flow == PMCS_FLOW_RETURN && !depth ? Frame{} : way.frame, attempt);
    branch(way, step, attempt);
  }

  void branch(const Way& way, const TracedStep<Frame>& step, Attempt& attempt) {
    const int64_t target = way.at + step.distance.value_or(-int64_t{way.at} - 1);
    const bool inside = target >= 0 && static_cast<uint64_t>(target) < visits_.size();
    const Way next{way.at + step.length, step.after, way.last_call, way.after_call && step.pads, step.pads};
    if (step.flow == PMCS_FLOW_CALL) {
      if (inside && target != next.at) attempt.called.push_back(target);
      attempt.calls.push_back({next.at, step.after.depth(), way.last_call});
      // It may never return, so what follows it is tried last.
      attempt.ways.push_front({next.at, step.after, static_cast<uint32_t>(attempt.calls.size() - 1), true});
      return;
    }
    if (next.after_call && next.at < visits_.size()) attempt.calls[way.last_call].next = next.at;
    if (step.flow == PMCS_FLOW_ELSEWHERE && !step.traps) attempt.jumps.emplace_back(way.at, step.after);
    if (inside)
      attempt.ways.push_back({.at = static_cast<uint32_t>(target),
                              .frame = step.after,
                              .last_call = way.last_call,
                              .by_jump = true});
    if (step.flow == PMCS_FLOW_ON || step.flow == PMCS_FLOW_FORK) attempt.ways.push_back(next);
  }

  const TracedCode& code_;
  Reader reader_;
  std::vector<uint32_t> visits_;
  std::vector<Frame> frames_;
  std::vector<bool> is_entry_;
  std::deque<uint32_t> entries_;     ///< Those that are yet to be traced.
  std::map<uint32_t, Frame> jumps_;  ///< The indirect ones.
  uint32_t looked_until_ = 0;
  uint32_t last_entry_ = 0;
  uint32_t filled_until_ =
      UINT32_MAX;   ///< The end of the latest traps, with which gaps between functions are filled.
  int64_t effort_;  ///< How many more instructions may be decoded.
};

void trace_x86_frames(const TracedCode& code, const RuleSink& emit);
void trace_arm64_frames(const TracedCode& code, const RuleSink& emit);

}  // namespace pmc::unwind
