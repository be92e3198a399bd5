// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/naming/cgroup_names.h"

#include "base/os/clock.h"
#include "collect/process/containers.h"

namespace pmc::collect {
namespace {

constexpr std::size_t kLongCgroupPath = 512;
constexpr Nanos kScanCgroupsEvery = 2 * kSecond;
constexpr Nanos kAskRuntimeEvery = kSecond;

}  // namespace

void CgroupNames::scan() {
  os::CgroupPaths paths = os::read_cgroup_paths();
  const std::lock_guard lock(mutex_);
  paths_.swap(paths);
}

void CgroupNames::scan_soon() {
  const Nanos now = os::monotonic_now();
  if (now < next_scan_) return;
  next_scan_ = now + kScanCgroupsEvery;
  io_pool_.post(0, [self = shared_from_this()] { self->scan(); });
}

void CgroupNames::add(const NewCgroup& cgroup) {
  const std::lock_guard lock(mutex_);
  Paths& paths = cgroup.path.size() > kLongCgroupPath ? announced_long_ : announced_;
  paths.add(cgroup.id, cgroup.path, cgroup.path.size());
}

std::optional<std::string> CgroupNames::path_of(std::uint64_t id, std::uint32_t tid) {
  const std::lock_guard lock(mutex_);
  const std::string* sampled = sampled_.find(id);
  if (sampled != nullptr && !sampled->empty()) return *sampled;
  const auto scanned = paths_.find(id);
  const std::string* path = scanned != paths_.end() ? &scanned->second : announced_.find(id);
  if (path == nullptr) path = announced_long_.find(id);
  if (path != nullptr) return sampled_.add(id, *path, path->size());
  if (sampled != nullptr && os::monotonic_now() < next_scan_) return std::nullopt;

  sampled_.add(id, "", 0);
  io_pool_.post(0, [self = shared_from_this(), id, tid] {
    const std::optional<std::string> found = os::read_cgroup_path(id, tid);
    const std::lock_guard relock(self->mutex_);
    if (found) self->sampled_.add(id, *found, found->size());
  });
  scan_soon();
  return std::nullopt;
}

void CgroupNames::read_membership(std::uint32_t pid) {
  Membership found{.read = os::monotonic_now()};
  found.path = os::read_cgroup_of(pid);
  if (found.path.empty()) return;
  const std::lock_guard lock(mutex_);
  members_.add(pid, found, found.path.size());
}

void CgroupNames::read_soon(std::uint32_t pid) {
  io_pool_.post(0, [self = shared_from_this(), pid] { self->read_membership(pid); });
}

void CgroupNames::read_after_exec(std::uint32_t pid, Nanos time) {
  const std::lock_guard lock(mutex_);
  const bool posted = io_pool_.post(0, [self = shared_from_this(), pid, time] {
    self->read_membership(pid);
    const std::lock_guard relock(self->mutex_);
    self->unread_.extract(time);
  });
  if (posted) unread_.emplace(time, os::monotonic_now() + kLongestHold);
}

Nanos CgroupNames::oldest_unread() {
  const Nanos now = os::monotonic_now();
  const std::lock_guard lock(mutex_);
  while (!unread_.empty() && unread_.begin()->second <= now) unread_.erase(unread_.begin());
  return unread_.empty() ? INT64_MAX : unread_.begin()->first;
}

std::optional<std::string> CgroupNames::path_of_process(std::uint32_t pid, Nanos since) {
  const std::lock_guard lock(mutex_);
  const Membership* found = members_.find(pid);
  return found != nullptr && found->read >= since ? std::optional(found->path) : std::nullopt;
}

std::string CgroupNames::container_of(const std::string& path) {
  if (!process::may_have_runtime_name(path)) return process::container_in_path(path);
  const Nanos now = os::monotonic_now();
  const std::lock_guard lock(mutex_);
  Container* known = containers_.find(path);
  Container& container = known != nullptr ? *known : containers_.add(path, {}, path.size());
  if (container.name) return *container.name;
  if (now - container.asked >= kAskRuntimeEvery) {
    container.asked = now;
    // A home that blocks holds up one thread, however many cgroups its user makes.
    const std::uint64_t strand = std::uint64_t{process::user_of_cgroup(path).value_or(0)} + 1;
    io_pool_.post(strand, [self = shared_from_this(), path] {
      auto name = process::container_in_runtime(self->workers_, path);
      const std::lock_guard found(self->mutex_);
      if (name) self->containers_.add(path, {name}, path.size() + name->size());
    });
  }
  return process::container_in_path(path);
}

}  // namespace pmc::collect
