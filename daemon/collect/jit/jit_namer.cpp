// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/jit/jit_namer.h"

#include <algorithm>

#include "base/os/clock.h"
#include "collect/jit/fair_shares.h"

namespace pmc::collect {
namespace {

/// While some files are still being read, the others' questions are tried again this often.
constexpr Nanos kAnswerEvery = 50 * kMillisecond;
/// A map can be made so that reading never ends.
constexpr Nanos kLongestFinish = 10 * kSecond;
/// What one round of answers leaves of the names' budget is divided again, this many times at most.
constexpr int kMostDivisions = 4;

}  // namespace

void JitNamer::refresh(const std::shared_ptr<Runtime>& runtime) {
  runtime->asked = os::monotonic_now();
  watch_->look_now(runtime);
  watch_->reader().request(runtime);
}

JitQuestions& JitNamer::questions_for(const std::shared_ptr<Runtime>& runtime) {
  JitQuestions& questions = questions_.try_emplace(runtime, runtime->unnamed_from).first->second;
  if (!questions.in_window()) refresh(runtime);
  return questions;
}

/// Runtimes that have not been sampled in this window take turns.
void JitNamer::refresh_waiting(bool all) {
  std::erase_if(questions_, [](const auto& entry) {
    const auto& [runtime, questions] = entry;
    if (questions.in_window() || questions.expects_names(*runtime)) return false;
    runtime->unnamed_from = questions.unnamed_from();
    return true;
  });
  std::multimap<Nanos, std::shared_ptr<Runtime>> by_turn;
  for (const auto& [runtime, questions] : questions_) {
    if (!questions.in_window()) by_turn.emplace(runtime->asked, runtime);
  }
  std::size_t left = all ? by_turn.size() : limits_.closely_watched;
  for (auto next = by_turn.begin(); next != by_turn.end() && left-- > 0; ++next) refresh(next->second);
}

void JitNamer::resume(const Module& module, const std::vector<std::uint64_t>& addresses) {
  const std::optional<std::uint32_t> pid = Runtime::pid_of_stored(module);
  if (!pid || !code::JitProcess::exists(*pid)) return;
  const std::lock_guard lock(mutex_);
  if (stored_.size() < limits_.descriptors / 8) stored_.push_back({*pid, module, addresses});
}

void JitNamer::take_stored() {
  std::unique_lock lock(mutex_);
  const std::vector<Stored> stored = std::exchange(stored_, {});
  lock.unlock();
  for (const auto& [pid, module, addresses] : stored) {
    const std::shared_ptr<Runtime> runtime = watch_->make_runtime(pid, os::monotonic_now());
    runtime->continue_stored(module);
    JitQuestions& questions = questions_[runtime];
    for (const std::uint64_t address : addresses) questions.add_stored(address, runtime->since);
    refresh(runtime);
  }
}

bool JitNamer::answer(bool last) {
  std::vector<Claim> claims;
  for (int division = 0; division < kMostDivisions; ++division) {
    claims.clear();
    for (const auto& [runtime, questions] : questions_) {
      // Until it has answered, it is not known how much a runtime needs.
      const bool wants_more = division == 0 || questions.was_cut_short();
      claims.push_back({runtime->user(), wants_more ? SIZE_MAX : questions.name_bytes()});
    }
    const std::vector<std::size_t> shares = fair_shares(claims, limits_.window_names);
    auto share = shares.begin();
    bool cut_short = false;
    for (auto& [runtime, questions] : questions_) {
      questions.answer(*runtime, *share++, spare_names_, last);
      cut_short |= questions.was_cut_short();
    }
    if (!cut_short) return true;
  }
  return false;
}

bool JitNamer::wait(const NameWait& limit) {
  refresh_waiting(limit.last);
  take_stored();
  if (questions_.empty()) return true;
  JitReader& reader = watch_->reader();
  if (limit.last) {
    reader.hurry();
    give_up_at_ = std::min(give_up_at_, os::monotonic_now() + kLongestFinish);
  }
  const auto is_fresh = [](const auto& entry) { return entry.first->looked() >= entry.first->asked; };
  for (;;) {
    // Even a window that is overdue waits for one round, which is all that most maps need.
    const Nanos until = os::monotonic_now() + kAnswerEvery;
    watch_->wait(until);
    const bool looked = os::monotonic_now() < until || std::ranges::all_of(questions_, is_fresh);
    const bool read = reader.wait(until);
    const bool all_fit = answer(limit.last);
    // The answers may have asked for more reading. What no worker can serve now is tried again later.
    bool requested = false;
    for (const auto& [runtime, questions] : questions_) requested |= reader.request(runtime);
    if (os::monotonic_now() >= give_up_at_) return true;
    if (looked && read && (!requested || reader.is_failing())) return all_fit;
    if (limit.is_over()) return false;
  }
}

void JitNamer::begin_window(FrameWriter& writer, std::vector<Function>& late_names) {
  spare_names_ = kSpareNames;
  std::vector<Claim> claims;
  for (const auto& [runtime, questions] : questions_)
    claims.push_back({runtime->user(), questions.would_wait()});
  const std::vector<std::size_t> shares = fair_shares(claims, limits_.waiting);
  auto share = shares.begin();
  std::vector<std::weak_ptr<Runtime>> behind;
  for (auto& [runtime, questions] : questions_) {
    const std::size_t unread = std::min(*share, questions.would_wait_for_reading());
    questions.begin_window(*runtime, writer, late_names, *share++);
    if (unread > 0) behind.push_back(runtime);
  }
  const std::lock_guard lock(mutex_);
  behind_ = std::move(behind);
}

JitImages::Backlog JitNamer::backlog() const {
  const std::lock_guard lock(mutex_);
  JitImages::Backlog backlog{.runtimes = behind_.size()};
  for (const std::weak_ptr<Runtime>& weak : behind_) {
    if (const std::shared_ptr<Runtime> runtime = weak.lock())
      runtime->with_code([&](const RuntimeCode& code) { backlog.bytes += code.bytes_behind(); });
  }
  return backlog;
}

}  // namespace pmc::collect
