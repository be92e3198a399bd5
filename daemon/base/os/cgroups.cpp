// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/os/cgroups.h"

#include <dirent.h>
#include <sys/stat.h>

#include <deque>
#include <sstream>
#include <vector>

#include "base/model/record.h"
#include "base/os/file.h"
#include "base/os/kernel_features.h"
#include "base/os/process_tree.h"
#include "base/text/fields.h"

namespace pmc::os {
namespace {

bool lists_controller(const std::string& list, std::string_view controller) {
  return ("," + list + ",").find("," + std::string(controller) + ",") != std::string::npos;
}

constexpr std::size_t kMostCgroupBytes = 1 << 20;
/// What a path costs in a table, beside its characters.
constexpr std::size_t kCgroupEntryBytes = 96;

void add_hierarchy(const CgroupMount& mount, std::uint64_t mark, CgroupPaths& paths, std::size_t& bytes) {
  struct stat top {};
  if (stat(mount.folder.c_str(), &top) != 0) return;
  // A cgroup's ID is the inode number of its folder.
  paths[top.st_ino | mark] = mount.root.empty() ? "/" : mount.root;
  for (std::deque<std::string> pending{""}; !pending.empty() && bytes < kMostCgroupBytes;) {
    const std::string parent = std::move(pending.front());
    pending.pop_front();
    DIR* folder = opendir((mount.folder + parent).c_str());
    if (folder == nullptr) continue;
    while (const dirent* entry = readdir(folder)) {
      const std::string_view name = entry->d_name;
      if (entry->d_type != DT_DIR || name == "." || name == "..") continue;
      pending.push_back(parent + "/" + entry->d_name);
      paths[entry->d_ino | mark] = mount.root + pending.back();
      bytes += kCgroupEntryBytes + mount.root.size() + pending.back().size();
      if (bytes >= kMostCgroupBytes) break;
    }
    closedir(folder);
  }
}

}  // namespace

CgroupMount find_cgroup_mount(std::string_view hierarchy) {
  std::istringstream mounts(read_file("/proc/self/mountinfo").value_or(""));
  for (std::string line; std::getline(mounts, line);) {
    const std::size_t dash = line.find(" - cgroup");
    if (dash == std::string::npos) continue;
    CgroupMount mount;
    std::string skipped;
    std::string type;
    std::string options;
    std::istringstream(line) >> skipped >> skipped >> skipped >> mount.root >> mount.folder;
    std::istringstream(line.substr(dash)) >> skipped >> type >> skipped >> options;
    if (mount.root == "/") mount.root.clear();
    if (hierarchy == kCgroupV2 ? type == "cgroup2" : lists_controller(options, hierarchy)) return mount;
  }
  return {};
}

std::string cgroup_in(const std::string& membership, std::string_view hierarchy) {
  for (std::string_view rest = membership; !rest.empty();) {
    text::take_until(rest, ':');  // The hierarchy's number.
    const std::string controllers(text::take_until(rest, ':'));
    const std::string_view path = text::take_until(rest, '\n');
    if (lists_controller(controllers, hierarchy)) return std::string(path);
  }
  return {};
}

bool perf_uses_cgroup_v1() {
  return !cgroup_in(read_file("/proc/self/cgroup").value_or(""), kPerfController).empty();
}

// systemd leaves perf_event's v1 hierarchy alone. In v2, perf's controller reaches below the top only once
// another has been enabled there, or taken away for v1.
bool samples_may_miss_cgroups() {
  if (perf_uses_cgroup_v1() || !kernel_has(Feature::sampled_cgroups)) return true;
  const std::string v2 = find_cgroup_mount(kCgroupV2).folder;
  return read_line("/proc/self/cgroup").starts_with("0::") && !v2.empty() &&
         read_line(v2 + "/cgroup.subtree_control").empty();
}

CgroupPaths read_cgroup_paths() {
  CgroupPaths paths;
  std::size_t bytes = 0;
  add_hierarchy(find_cgroup_mount(kCgroupV2), 0, paths, bytes);
  add_hierarchy(find_cgroup_mount(kPerfController), kV1Cgroup, paths, bytes);
  return paths;
}

std::optional<std::string> read_cgroup_path(std::uint64_t id, std::uint32_t pid) {
  const std::string_view hierarchy = (id & kV1Cgroup) != 0 ? kPerfController : kCgroupV2;
  std::string path = cgroup_in(read_file(proc_path(pid, "cgroup")).value_or(""), hierarchy);
  if (path.empty()) return std::nullopt;
  const CgroupMount mount = find_cgroup_mount(hierarchy);
  struct stat status {};
  const bool same = !mount.folder.empty() && path.starts_with(mount.root) &&
                    stat((mount.folder + path.substr(mount.root.size())).c_str(), &status) == 0 &&
                    status.st_ino == (id & ~kV1Cgroup);
  return same ? std::optional(std::move(path)) : std::nullopt;
}

std::string read_cgroup_of(std::uint32_t pid) {
  const std::string membership = read_file(proc_path(pid, "cgroup")).value_or("");
  for (const std::string_view hierarchy : {kCgroupV2, std::string_view("name=systemd"), kPerfController}) {
    if (std::string path = cgroup_in(membership, hierarchy); path.size() > 1) return path;
  }
  return membership.empty() ? "" : "/";
}

}  // namespace pmc::os
