// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/symbols/jit_follower.h"

#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/os/clock.h"
#include "code/symbols/demangle.h"

namespace pmc::symbols {
namespace {

constexpr std::uint64_t kLargestJitFile = 1ULL << 30U;
constexpr std::uint64_t kJitChunk = 512U << 10U;
constexpr std::uint64_t kLongestJitEntry = 8U << 20U;
constexpr std::size_t kMostJitMemory = 12U << 20U;
/// What each process may keep, however much the others use.
constexpr std::size_t kLeastJitMemory = 16U << 10U;

}  // namespace

std::string JitFollower::fingerprint(const Bytes& file) const {
  const std::uint64_t size = std::min<std::uint64_t>(position_, 256);
  return file.text(0, size) + file.text(position_ - size, size);
}

void JitFollower::read(const code::JitUpdate& update) {
  if (!problem().empty()) return;
  try {
    const Bytes file = Bytes::of_borrowed(update.fd, update.size);
    if (update.from != code::JitUpdate::From::last_read) {
      position_ = update.from == code::JitUpdate::From::end ? file.size() : 0;
      fingerprint_.clear();  // If the next line throws, the following read starts over.
      fingerprint_ = fingerprint(file);
    }
    read_from(file, update);
  } catch (const BadFile& damage) {
    struct stat status {};
    if (fstat(update.fd, &status) == 0 && static_cast<std::uint64_t>(status.st_size) < update.size) return;
    // What follows the damage may replace any code, so none of the names can be kept.
    const std::lock_guard lock(mutex_);
    problem_ = damage.what();
    table_ = {};
    account();
  }
}

void JitFollower::read_from(const Bytes& file, const code::JitUpdate& update) {
  if (file.size() > kLargestJitFile) throw BadFile("is larger than 1 GiB");
  if (file.size() < position_ || fingerprint(file) != fingerprint_) position_ = 0;
  const auto parse = update.format == code::JitUpdate::Format::jitdump ? parse_jitdump : parse_perf_map;
  const Nanos now = os::monotonic_now();
  const JitSink sink = [&](const JitCode& code) {
    // A time from the future is on some other clock.
    const bool timed = code.time && *code.time > 0 && *code.time <= now + kSecond;
    add(code, timed ? Arrival{*code.time, *code.time} : Arrival{update.earliest, update.latest});
  };
  for (std::uint64_t chunk = kJitChunk; position_ < file.size();) {
    const std::uint64_t end = std::min(file.size(), position_ + chunk);
    const std::uint64_t reached = parse(file.slice(0, end), position_, sink);
    const bool stuck = std::exchange(position_, reached) == reached;
    if (end == file.size()) break;
    if (stuck && chunk >= kLongestJitEntry) throw BadFile("has an entry of more than 8 MiB");
    chunk = stuck ? 2 * chunk : kJitChunk;
  }
  fingerprint_ = fingerprint(file);
}

void JitFollower::add(const JitCode& code, Arrival arrival) {
  const std::lock_guard lock(mutex_);
  if (code.moved_from != 0) {
    const std::string name = table_.find(code.moved_from, arrival.latest, arrival.latest).name;
    table_.add(code.start, code.size, name, arrival);
  } else {
    table_.add(code.start, code.size, code.name, arrival);
  }
  account();
  if (all_memory_ > kMostJitMemory && accounted_ > kLeastJitMemory) {
    table_.shrink();
    account();
  }
}

void JitFollower::account() {
  all_memory_ += table_.memory() - accounted_;
  accounted_ = table_.memory();
}

JitTable::Match JitFollower::find(const code::Lookup& lookup) {
  const std::lock_guard lock(mutex_);
  return table_.find(lookup.offset, lookup.from, lookup.to);
}

std::string JitFollower::problem() {
  const std::lock_guard lock(mutex_);
  return problem_;
}

code::Names JitNames::name(std::span<const code::Lookup> lookups) {
  code::Names names;
  std::map<std::pair<std::uint64_t, std::string>, std::uint32_t> indices;
  for (const code::Lookup& lookup : lookups) {
    JitTable::Match match = dump_.find(lookup);
    if (match.kind == JitTable::Match::absent) match = map_.find(lookup);
    if (match.name.empty()) {
      names.indices.push_back(match.kind == JitTable::Match::absent ? code::Names::kAbsent
                                                                    : code::Names::kAmbiguous);
      continue;
    }
    const auto [entry, added] = indices.try_emplace({match.start, std::move(match.name)}, indices.size());
    const std::string& name = entry->first.second;
    if (added)
      names.functions.push_back({0, match.start, match.size, name.starts_with('_') ? demangle(name) : name});
    names.indices.push_back(entry->second);
  }
  for (const std::string& problem : {dump_.problem(), map_.problem()}) {
    if (!problem.empty())
      names.unnamed_reason = "the runtime's map " + problem + "; delete it and restart the process";
  }
  return names;
}

}  // namespace pmc::symbols
