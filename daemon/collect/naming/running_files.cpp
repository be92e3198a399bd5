// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/naming/running_files.h"

#include <algorithm>

#include "base/os/process_tree.h"
#include "collect/process/mapped_file.h"
#include "collect/process/snapshot.h"

namespace pmc::collect {

RunningFiles::RunningFiles(const std::vector<PendingModule>& modules) {
  for (const PendingModule& stored : modules) by_path_.try_emplace(stored.module.path);
}

const std::vector<Mapping>& RunningFiles::at(const std::string& path) {
  std::call_once(scanned_, [this] { scan(); });
  return by_path_.at(path);
}

void RunningFiles::scan() {
  for (const std::uint32_t pid : os::numbered_entries("/proc")) {
    for (Mapping& mapping : process::take_snapshot(pid).mappings) {
      const auto found = by_path_.find(process::plain_path(mapping));
      if (found == by_path_.end() || found->second.size() == kMostForAPath) continue;
      const auto is_same_file = [&](const Mapping& other) {
        return other.inode == mapping.inode && other.device_major == mapping.device_major &&
               other.device_minor == mapping.device_minor;
      };
      if (std::ranges::none_of(found->second, is_same_file)) found->second.push_back(std::move(mapping));
    }
  }
}

}  // namespace pmc::collect
