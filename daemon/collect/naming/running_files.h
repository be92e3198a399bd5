// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "base/model/frame.h"
#include "base/model/record.h"

namespace pmc::collect {

/// Finds the processes that have mapped files under some paths. Through them a file can be opened that is in
/// a container, or has been deleted. Any thread may call.
class RunningFiles {
 public:
  static constexpr std::size_t kMostForAPath = 64;

  explicit RunningFiles(const std::vector<PendingModule>& modules);

  /// One mapping of each file that goes by one of the modules' paths. The first call reads all of /proc, and
  /// may block.
  const std::vector<Mapping>& at(const std::string& path);

 private:
  void scan();

  std::once_flag scanned_;
  std::map<std::string, std::vector<Mapping>> by_path_;
};

}  // namespace pmc::collect
