// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/naming/jit_follower.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/os/clock.h"
#include "collect/process/mapped_file.h"

namespace pmc::collect {
namespace {

constexpr std::uint64_t kLargestJitFile = 1ULL << 30U;
constexpr std::uint64_t kJitStep = 512U << 10U;
constexpr std::uint64_t kLongestJitEntry = 8U << 20U;
constexpr std::size_t kMostJitMemory = 12U << 20U;
/// What each process may keep, however much the others use.
constexpr std::size_t kLeastJitMemory = 16U << 10U;

}  // namespace

JitFollower::~JitFollower() {
  *all_memory_ -= accounted_;
}

void JitFollower::follow(os::Fd file, bool stale) {
  file_ = std::move(file);
  position_ = seen_size_ = 0;
  seen_stamp_ = 0;
  fingerprint_.clear();
  if (!stale) return;
  try {
    const symbols::Bytes bytes(os::Fd(fcntl(fd(), F_DUPFD_CLOEXEC, 0)));
    position_ = bytes.size();
    fingerprint_ = fingerprint(bytes);
  } catch (const symbols::BadFile&) {
    position_ = 0;  // It is being rewritten right now.
  }
}

std::string JitFollower::fingerprint(const symbols::Bytes& file) const {
  const std::uint64_t size = std::min<std::uint64_t>(position_, 256);
  return file.text(0, size) + file.text(position_ - size, size);
}

void JitFollower::read() {
  const Nanos before = std::exchange(looked_, os::monotonic_now());
  struct stat status {};
  if (!file_ || !problem().empty() || fstat(fd(), &status) != 0) return;
  const Nanos stamp = status.st_ctim.tv_sec * kSecond + status.st_ctim.tv_nsec;
  if (static_cast<std::uint64_t>(status.st_size) == seen_size_ && stamp == seen_stamp_) return;
  seen_size_ = status.st_size;
  seen_stamp_ = stamp;
  const Nanos latest = std::clamp(process::written_by(status.st_ctim), before, os::monotonic_now());
  try {
    read_from(symbols::Bytes(os::Fd(fcntl(fd(), F_DUPFD_CLOEXEC, 0)), seen_size_), {before, latest});
  } catch (const symbols::BadFile& damage) {
    if (fstat(fd(), &status) == 0 && static_cast<std::uint64_t>(status.st_size) < seen_size_) return;
    // What follows the damage may replace any code, so none of the names can be kept.
    const std::lock_guard lock(mutex_);
    problem_ = damage.what();
    table_ = {};
    account();
  }
}

void JitFollower::read_from(const symbols::Bytes& file, symbols::Arrival arrival) {
  if (file.size() > kLargestJitFile) throw symbols::BadFile("is larger than 1 GiB");
  if (file.size() < position_ || fingerprint(file) != fingerprint_) position_ = 0;
  for (std::uint64_t step = kJitStep; position_ < file.size();) {
    const std::uint64_t end = std::min(file.size(), position_ + step);
    const std::uint64_t reached = read_step(file.slice(0, end), arrival);
    const bool stuck = std::exchange(position_, reached) == reached;
    if (end == file.size()) break;
    if (stuck && step >= kLongestJitEntry) throw symbols::BadFile("has an entry of more than 8 MiB");
    step = stuck ? 2 * step : kJitStep;
  }
  fingerprint_ = fingerprint(file);
}

std::uint64_t JitFollower::read_step(const symbols::Bytes& part, symbols::Arrival arrival) {
  return parser_(part, position_, [&](const symbols::JitCode& code) {
    // A time from the future is on some other clock.
    const bool timed = code.time && *code.time > 0 && *code.time <= looked_ + kSecond;
    const symbols::Arrival when = timed ? symbols::Arrival{*code.time, *code.time} : arrival;
    const std::lock_guard lock(mutex_);
    if (code.moved_from != 0) {
      const std::string name(table_.find(code.moved_from, when.latest, when.latest).name);
      table_.add(code.start, code.size, name, when);
    } else {
      table_.add(code.start, code.size, code.name, when);
    }
    account();
    if (*all_memory_ > kMostJitMemory && accounted_ > kLeastJitMemory) {
      table_.shrink();
      account();
    }
  });
}

void JitFollower::account() {
  *all_memory_ += table_.memory() - accounted_;
  accounted_ = table_.memory();
}

JitFollower::Answer JitFollower::find(std::uint64_t address, Nanos from, Nanos to) {
  const std::lock_guard lock(mutex_);
  const auto match = table_.find(address, from, to);
  return {match.kind, {.start = match.start, .size = match.size, .name = std::string(match.name)}};
}

std::string JitFollower::problem() {
  const std::lock_guard lock(mutex_);
  return problem_;
}

}  // namespace pmc::collect
