// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/jit/runtime_code.h"

#include <algorithm>
#include <utility>

#include "base/os/clock.h"
#include "code/tables/plain_name.h"

namespace pmc::collect {
namespace {

using symbols::JitHistory;

/// Over time, one runtime's files are read again no faster than this many bytes a second.
constexpr Nanos kRecoveryRate = 4 << 20;
constexpr std::size_t kMostMangledMemory = 1U << 20U;
constexpr std::size_t kMangledBatch = 64;
/// What a node of a set or a map takes beside its text.
constexpr std::size_t kNodeMemory = 128;

const char* cause_of(code::JitFlaw flaw) {
  switch (flaw) {
    case code::JitFlaw::not_a_jitdump:
      return "is not a jitdump";
    case code::JitFlaw::malformed_record:
      return "has a malformed record";
    case code::JitFlaw::long_line:
      return "has an entry of more than 8 MiB";
    default:
      return "cannot be read";
  }
}

std::string bad_map_reason(const char* cause) {
  return std::string("the runtime's map ") + cause + "; delete it and restart the process";
}

}  // namespace

/// The jitdump counts first, since its entries have times.
RuntimeCode::Match RuntimeCode::Place::during(Nanos from, Nanos to) const {
  const Match match = files_[static_cast<std::size_t>(Format::jitdump)].during(from, to);
  return match.kind != Match::absent ? match
                                     : files_[static_cast<std::size_t>(Format::perf_map)].during(from, to);
}

void RuntimeCode::find(std::uint64_t address, Nanos since, Place& place) const {
  for (std::size_t i = 0; i < files_.size(); ++i) files_[i].history.find(address, since, place.files_[i]);
}

void RuntimeCode::apply(Format format, const JitFollower::Change& change, bool stale) {
  auto& [history, given_up] = file(format);
  if (given_up) return;
  if (change.size > code::kLargestJitFile) return give_up(format, bad_map_reason("is larger than 1 GiB"));
  if (change.rewritten) history.start_over(change.arrival.latest, stale ? change.size : 0);
  history.grow(change.size, change.arrival);
  ++version_;
}

void RuntimeCode::give_up(Format format, std::string reason) {
  file(format) = {JitHistory(format), true};
  problem_ = std::move(reason);
  ++version_;
}

std::optional<JitHistory::Step> RuntimeCode::next_step() {
  dump_first_ = !dump_first_;
  const auto step = file(dump_first_ ? Format::jitdump : Format::perf_map).history.next_step();
  return step ? step : file(dump_first_ ? Format::perf_map : Format::jitdump).history.next_step();
}

void RuntimeCode::accept(const JitHistory::Step& step, const code::JitPiece& piece) {
  auto& [history, given_up] = file(step.request.format);
  // A file that was rewritten while it was parsed may seem to have any flaw.
  if (given_up || !history.needs(step)) return;
  if (piece.flaw != code::JitFlaw::none)
    return give_up(step.request.format, bad_map_reason(cause_of(piece.flaw)));
  history.accept(step, piece, os::monotonic_now());
  if (!step.recovers) rules_.add(piece);
  if (!step.recovers || !history.is_recovering()) ++version_;
}

void RuntimeCode::recover(const std::vector<std::uint64_t>& addresses, bool at_once) {
  const Nanos now = os::monotonic_now();
  if (now < next_recovery_ && !at_once) return;
  next_recovery_ = now;
  for (File& each : files_) {
    each.history.recover(addresses);
    next_recovery_ += static_cast<Nanos>(each.history.bytes_to_recover()) * kSecond / kRecoveryRate;
  }
}

std::optional<std::string_view> RuntimeCode::plain_name(std::string_view name) {
  if (!symbols::is_mangled(name)) return name;
  if (const auto known = demangled_.find(name); known != demangled_.end()) return known->second;
  if (mangled_memory_ < kMostMangledMemory && mangled_.emplace(name).second)
    mangled_memory_ += kNodeMemory + name.size();
  return std::nullopt;
}

std::vector<std::string> RuntimeCode::next_mangled() {
  std::vector<std::string> names;
  while (!mangled_.empty() && names.size() < kMangledBatch) {
    names.push_back(std::move(mangled_.extract(mangled_.begin()).value()));
    mangled_memory_ -= kNodeMemory + names.back().size();
  }
  return names;
}

void RuntimeCode::add_demangled(std::string mangled, const std::string& plain) {
  const std::size_t memory = kNodeMemory + mangled.size() + plain.size();
  if (demangled_.try_emplace(std::move(mangled), plain).second) demangled_memory_ += memory;
  ++version_;
}

/// What has been asked for goes last.
bool RuntimeCode::forget() {
  ++version_;
  for (File& each : files_) {
    if (each.history.forget_old_entries()) return true;
  }
  if (mangled_memory_ + demangled_memory_ > memory() / 2) {
    mangled_.clear();
    demangled_.clear();
    mangled_memory_ = demangled_memory_ = 0;
    return true;
  }
  return std::ranges::any_of(files_, [](File& each) { return each.history.forget_more(); }) ||
         !std::exchange(rules_, {}).empty();
}

bool RuntimeCode::has_requests() const {
  return !mangled_.empty() ||
         std::ranges::any_of(files_, [](const File& each) { return each.history.is_recovering(); });
}

bool RuntimeCode::has_unopened_file() const {
  return std::ranges::any_of(
      files_, [](const File& each) { return each.history.unread_bytes() > 0 && !each.history.has_begun(); });
}

bool RuntimeCode::is_whole() const {
  return std::ranges::all_of(files_, [](const File& each) {
    return each.history.unread_bytes() == 0 && each.history.forgotten_bytes() == 0;
  });
}

Nanos RuntimeCode::unread_since() const {
  return std::min(files_[0].history.unread_since(), files_[1].history.unread_since());
}

std::uint64_t RuntimeCode::bytes_behind() const {
  std::uint64_t bytes = 0;
  for (const File& each : files_) bytes += each.history.unread_bytes() + each.history.bytes_to_recover();
  return bytes;
}

std::size_t RuntimeCode::memory() const {
  return files_[0].history.memory() + files_[1].history.memory() + mangled_memory_ + demangled_memory_ +
         rules_.memory();
}

}  // namespace pmc::collect
