// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcd/live_windows.h"

#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "base/model/error.h"
#include "base/os/clock.h"

namespace pmc::pmcd {
namespace {

constexpr Nanos kLiveHistory = 70 * kSecond;
constexpr Nanos kLease = 30 * kSecond;

}  // namespace

std::string LiveStore::renew(gid_t readers) {
  const std::lock_guard lock(mutex_);
  if (!problem_.empty()) throw Error(std::exchange(problem_, ""));
  if (!scratch_) {
    scratch_ = std::make_unique<store::Scratch>(kLiveHistory);
    bool shared = true;
    for (const char* name : {"/store.db", "/store.db-wal", "/store.db-shm", ""}) {
      shared = chown((scratch_->dir() + name).c_str(), static_cast<uid_t>(-1), readers) == 0;
    }
    if (shared) chmod(scratch_->dir().c_str(), S_IRWXU | S_IRGRP | S_IXGRP);
  }
  expires_ = os::monotonic_now() + kLease;
  return scratch_->dir();
}

void LiveStore::offer(const Run& run, const Window& window) {
  const std::lock_guard lock(mutex_);
  try {
    if (scratch_) scratch_->append(run, window);
  } catch (const Error& error) {
    problem_ = error.what();
  }
}

Nanos LiveStore::tick() {
  if (os::monotonic_now() < expires_) return expires_;
  const std::lock_guard lock(mutex_);
  scratch_.reset();
  problem_.clear();
  return expires_ = INT64_MAX;
}

}  // namespace pmc::pmcd
