// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcd/live_windows.h"

#include <fmt/format.h>

#include <sstream>

#include "base/os/clock.h"
#include "store/memory_scan.h"
#include "store/raw/packed_window.h"

namespace pmc::pmcd {
namespace {

/// Both are well above the longest time between two refreshes of `top`.
constexpr Nanos kLease = 30 * kSecond;
constexpr Nanos kLiveHistory = 20 * kSecond;
constexpr std::size_t kMostLiveBytes = 64U << 20U;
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
  const std::lock_guard lock(mutex_);
  for (auto oldest = packed_.begin(); oldest != packed_.end(); oldest = packed_.erase(oldest)) {
    const auto next = std::next(oldest);
    const bool recent = next == packed_.end() || next->first > window.monotonic_from - kLiveHistory;
    if (followed && recent && bytes_ <= kMostLiveBytes) break;
    bytes_ -= oldest->second.size();
    last_dropped_ = oldest->first;
  }
  if (!followed) return;
  bytes_ += packed.size();
  packed_.emplace(newest_ = window.monotonic_from, std::move(packed));
  offered_.notify_all();
}

std::optional<std::string> LiveWindows::part(const std::string& request) {
  std::string word;
  Nanos start = 0;
  std::size_t offset = 0;
  if (!(std::istringstream(request) >> word >> start >> offset)) return std::nullopt;
  const std::lock_guard lock(mutex_);
  const auto found = packed_.lower_bound(start);
  if (found == packed_.end()) return "";
  const std::string& packed = found->second;
  return fmt::format("{} {}\n", found->first, packed.size()) +
         packed.substr(found->first == start ? std::min(offset, packed.size()) : 0, kLongestPart);
}

std::string LiveWindows::wait_for(Nanos start, Nanos patience) {
  std::unique_lock lock(mutex_);
  offered_.wait_for(lock, std::chrono::nanoseconds(patience), [&] { return newest_ >= start; });
  if (last_dropped_ >= start)
    throw Error("samples came faster than this request could take them", "sample less often");
  return newest_ >= start ? packed_.lower_bound(start)->second : "";
}

// The sampler is asked for a cut at the start and at the end.
std::shared_ptr<store::Scan> LiveWindows::capture(Nanos length, const std::function<bool()>& abandoned) {
  const auto scan = std::make_shared<store::MemoryScan>();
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
    const bool was_sampling = sampling;
    const std::string packed = wait_for(next, std::min(kLongestWait, ask_at - now));
    if (packed.empty() && !was_sampling) break;
    if (packed.empty()) continue;

    const auto [run, window] = raw::unpack_window(packed);
    const Nanos end = window.monotonic_from + window.duration;
    next = window.monotonic_from + 1;
    if (window.monotonic_from >= from) scan->add(run, window);
    if (window.monotonic_from >= from && end >= to) break;
    if (end >= cut_at) ask_at = cut_at = to;
  }
  if (scan->runs().empty())
    throw Error("pmcd is not sampling", "run pmcctl start, or ask for the past with since");
  return scan;
}

}  // namespace pmc::pmcd
