// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/process/cgroups.h"

#include <dirent.h>
#include <sys/stat.h>

#include <vector>

#include "base/model/record.h"
#include "base/os/cgroups.h"
#include "base/os/file.h"
#include "base/os/process_tree.h"

namespace pmc::process {
namespace {

constexpr std::size_t kMostCgroups = 65536;

void add_hierarchy(const os::CgroupMount& mount, std::uint64_t mark, CgroupPaths& paths) {
  struct stat top {};
  if (stat(mount.folder.c_str(), &top) != 0) return;
  // A cgroup's ID is the inode number of its folder.
  paths[top.st_ino | mark] = mount.root.empty() ? "/" : mount.root;
  for (std::vector<std::string> pending{""}; !pending.empty() && paths.size() < kMostCgroups;) {
    const std::string parent = std::move(pending.back());
    pending.pop_back();
    DIR* folder = opendir((mount.folder + parent).c_str());
    if (folder == nullptr) continue;
    while (const dirent* entry = readdir(folder)) {
      const std::string_view name = entry->d_name;
      if (entry->d_type != DT_DIR || name == "." || name == "..") continue;
      pending.push_back(parent + "/" + entry->d_name);
      paths[entry->d_ino | mark] = mount.root + pending.back();
    }
    closedir(folder);
  }
}

}  // namespace

CgroupPaths read_cgroup_paths() {
  CgroupPaths paths;
  add_hierarchy(os::find_cgroup_mount(os::kCgroupV2), 0, paths);
  add_hierarchy(os::find_cgroup_mount(os::kPerfController), kV1Cgroup, paths);
  return paths;
}

std::string read_cgroup_of(std::uint32_t pid) {
  const std::string membership = os::read_file(os::proc_path(pid, "cgroup")).value_or("");
  for (const std::string_view hierarchy :
       {os::kCgroupV2, std::string_view("name=systemd"), os::kPerfController}) {
    if (std::string path = os::cgroup_in(membership, hierarchy); path.size() > 1) return path;
  }
  return membership.empty() ? "" : "/";
}

}  // namespace pmc::process
