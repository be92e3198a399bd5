// SPDX-License-Identifier: GPL-2.0-or-later
#include "process/cgroups.h"

#include <dirent.h>
#include <sys/stat.h>

#include <vector>

#include "os/file.h"
#include "process/fields.h"

namespace pmc::process {
namespace {

constexpr std::size_t kMostCgroups = 65536;

struct CgroupMount {
  std::string folder;
  std::string root;  ///< The cgroup that the folder shows; empty for the top.
};

CgroupMount find_cgroup_mount() {
  const std::string mounts = os::read_file("/proc/self/mountinfo").value_or("");
  for (std::string_view rest = mounts; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    if (line.find(" - cgroup2 ") == std::string_view::npos) continue;
    for (int skipped = 0; skipped < 3; ++skipped) take_until(line, ' ');
    const std::string_view root = take_until(line, ' ');
    return {std::string(take_until(line, ' ')), std::string(root == "/" ? "" : root)};
  }
  return {};
}

}  // namespace

CgroupPaths read_cgroup_paths() {
  const CgroupMount mount = find_cgroup_mount();
  struct stat top {};
  if (stat(mount.folder.c_str(), &top) != 0) return {};
  // A cgroup's ID is the inode number of its folder.
  CgroupPaths paths{{top.st_ino, mount.root.empty() ? "/" : mount.root}};
  for (std::vector<std::string> pending{""}; !pending.empty() && paths.size() < kMostCgroups;) {
    const std::string parent = std::move(pending.back());
    pending.pop_back();
    DIR* folder = opendir((mount.folder + parent).c_str());
    if (folder == nullptr) continue;
    while (const dirent* entry = readdir(folder)) {
      const std::string_view name = entry->d_name;
      if (entry->d_type != DT_DIR || name == "." || name == "..") continue;
      pending.push_back(parent + "/" + entry->d_name);
      paths[entry->d_ino] = mount.root + pending.back();
    }
    closedir(folder);
  }
  return paths;
}

}  // namespace pmc::process
