// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/naming/cgroup_names.h"

#include "base/os/clock.h"
#include "collect/process/containers.h"

namespace pmc::collect {
namespace {

/// Each cache keeps two generations of this size, since nothing says when a cgroup is removed.
constexpr std::size_t kCgroupGeneration = 4096;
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
  if (recent_.size() >= kCgroupGeneration) earlier_ = std::exchange(recent_, {});
  recent_[cgroup.id] = cgroup.path;
}

std::optional<std::string> CgroupNames::path_of(std::uint64_t id) {
  const std::lock_guard lock(mutex_);
  for (const os::CgroupPaths* paths : {&paths_, &recent_, &earlier_}) {
    if (const auto found = paths->find(id); found != paths->end()) return found->second;
  }
  scan_soon();
  return std::nullopt;
}

void CgroupNames::read_soon(std::uint32_t pid) {
  io_pool_.post(0, [self = shared_from_this(), pid] {
    Membership found{.read = os::monotonic_now()};
    found.path = os::read_cgroup_of(pid);
    if (found.path.empty()) return;
    const std::lock_guard lock(self->mutex_);
    if (self->members_.size() >= kCgroupGeneration)
      self->earlier_members_ = std::exchange(self->members_, {});
    self->members_[pid] = std::move(found);
  });
}

std::optional<std::string> CgroupNames::path_of_process(std::uint32_t pid, Nanos since) {
  const std::lock_guard lock(mutex_);
  for (const auto* members : {&members_, &earlier_members_}) {
    const auto found = members->find(pid);
    if (found != members->end() && found->second.read >= since) return found->second.path;
  }
  return std::nullopt;
}

std::string CgroupNames::container_of(const std::string& path) {
  if (!process::may_have_runtime_name(path)) return process::container_in_path(path);
  const Nanos now = os::monotonic_now();
  const std::lock_guard lock(mutex_);
  if (containers_.size() >= kCgroupGeneration) earlier_containers_ = std::exchange(containers_, {});
  containers_.insert(earlier_containers_.extract(path));
  Container& container = containers_[path];
  if (container.name) return *container.name;
  if (now - container.asked >= kAskRuntimeEvery) {
    container.asked = now;
    io_pool_.post(std::hash<std::string>()(path), [self = shared_from_this(), path] {
      auto name = process::container_in_runtime(path);
      const std::lock_guard found(self->mutex_);
      self->containers_[path].name = std::move(name);
    });
  }
  return process::container_in_path(path);
}

}  // namespace pmc::collect
