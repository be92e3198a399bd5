// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcd/live_windows.h"

#include <fmt/format.h>

#include <sstream>

#include "base/model/error.h"
#include "base/os/clock.h"
#include "store/raw/packed_window.h"

namespace pmc::pmcd {
namespace {

/// Both are well above the longest time between two refreshes of `top`.
constexpr Nanos kLease = 30 * kSecond;
constexpr Nanos kLiveHistory = 20 * kSecond;
constexpr std::size_t kMostLiveBytes = 8U << 20U;
/// It fits in a message of the control socket.
constexpr std::size_t kLongestPart = 60'000;

constexpr Nanos kLongestWait = 200 * kMillisecond;
/// How long a window may take to be named and handed over.
constexpr Nanos kLateness = 30 * kSecond;

}  // namespace

void LiveWindows::renew() {
  expires_ = os::monotonic_now() + kLease;
}

void LiveWindows::offer(const Run& run, const Window& window) {
  const bool followed = os::monotonic_now() < expires_;
  std::string packed = followed ? raw::pack_window(run, window) : "";
  packed.shrink_to_fit();
  const std::lock_guard lock(mutex_);
  for (auto oldest = pieces_.begin(); oldest != pieces_.end(); oldest = pieces_.erase(oldest)) {
    const auto next = std::next(oldest);
    const bool recent = next == pieces_.end() || next->first > window.monotonic_from - kLiveHistory;
    if (followed && recent && bytes_ + packed.size() <= kMostLiveBytes) break;
    bytes_ -= oldest->second.packed->size();
    last_dropped_ = oldest->first;
  }
  if (!followed) return;
  bytes_ += packed.size();
  newest_ = window.monotonic_from;
  pieces_[newest_] = {newest_, newest_ + window.duration,
                      std::make_shared<const std::string>(std::move(packed))};
  offered_.notify_all();
}

void LiveWindows::set_sampling(bool sampling) {
  const std::lock_guard lock(mutex_);
  sampling_ = sampling;
  drop_if_unwanted();
}

void LiveWindows::drop_if_unwanted() {
  if (sampling_ || captures_ > 0) return;
  pieces_.clear();
  bytes_ = 0;
}

std::optional<std::string> LiveWindows::part(const std::string& request) {
  std::string word;
  Nanos start = 0;
  std::size_t offset = 0;
  if (!(std::istringstream(request) >> word >> start >> offset)) return std::nullopt;
  const std::lock_guard lock(mutex_);
  const auto found = pieces_.lower_bound(start);
  if (found == pieces_.end()) return "";
  const std::string& packed = *found->second.packed;
  return fmt::format("{} {}\n", found->first, packed.size()) +
         packed.substr(found->first == start ? std::min(offset, packed.size()) : 0, kLongestPart);
}

std::optional<LiveWindows::Piece> LiveWindows::wait_for(Nanos start, Nanos patience) {
  std::unique_lock lock(mutex_);
  offered_.wait_for(lock, std::chrono::nanoseconds(patience), [&] { return newest_ >= start; });
  if (last_dropped_ >= start)
    throw Error("samples came faster than this request could take them", "sample less often");
  const auto found = pieces_.lower_bound(start);
  return found == pieces_.end() ? std::nullopt : std::optional(found->second);
}

void LiveWindows::capture(Nanos length, const std::function<bool()>& abandoned,
                          const std::function<bool(std::string_view packed)>& take) {
  {
    const std::lock_guard lock(mutex_);
    ++captures_;
  }
  const std::unique_ptr<LiveWindows, void (*)(LiveWindows*)> ending(
      this, [](LiveWindows* live) { live->end_capture(); });
  follow(length, abandoned, take);
}

void LiveWindows::end_capture() {
  const std::lock_guard lock(mutex_);
  --captures_;
  drop_if_unwanted();
}

// The sampler is asked for a cut at the start and at the end.
void LiveWindows::follow(Nanos length, const std::function<bool()>& abandoned,
                         const std::function<bool(std::string_view packed)>& take) {
  bool any = false;
  const Nanos from = os::monotonic_now();
  const Nanos to = from + length;
  Nanos next = newest_ + 1;
  Nanos cut_at = from;
  Nanos ask_at = from;
  for (Nanos now = from; now < to + kLateness; now = os::monotonic_now()) {
    if (abandoned()) throw Error("the request was abandoned", "ask again");
    renew();
    if (now >= ask_at) {
      cut_wanted.notify();
      ask_at = now + kSecond;  // A sampler that is behind skips cuts.
    }
    const bool was_sampling = sampling_;
    const std::optional<Piece> piece = wait_for(next, std::min(kLongestWait, ask_at - now));
    if (!piece && !was_sampling) break;
    if (!piece) continue;
    next = piece->from + 1;
    if (piece->from >= from) {
      any = true;
      if (!take(*piece->packed) || piece->to >= to) break;
    }
    if (piece->to >= cut_at) ask_at = cut_at = to;
  }
  if (!any) throw Error("pmcd is not sampling", "run pmcctl start, or ask for the past with since");
}

}  // namespace pmc::pmcd
