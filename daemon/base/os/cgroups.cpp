// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/os/cgroups.h"

#include <sstream>

#include "base/os/file.h"

namespace pmc::os {
namespace {

bool lists_controller(const std::string& list, std::string_view controller) {
  return ("," + list + ",").find("," + std::string(controller) + ",") != std::string::npos;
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
  std::istringstream lines(membership);
  std::string number;
  std::string controllers;
  std::string path;
  while (std::getline(lines, number, ':') && std::getline(lines, controllers, ':') &&
         std::getline(lines, path)) {
    if (lists_controller(controllers, hierarchy)) return path;
  }
  return {};
}

bool perf_uses_cgroup_v1() {
  return !cgroup_in(read_file("/proc/self/cgroup").value_or(""), kPerfController).empty();
}

}  // namespace pmc::os
