// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/os/draft.h"

#include <fcntl.h>
#include <sys/random.h>

#include <cstdint>
#include <cstdio>

namespace pmc::os {

FolderEntry FolderEntry::at(const std::string& path) {
  const std::size_t name = path.rfind('/') + 1;
  FolderEntry entry{.name = path.substr(name)};
  entry.folder.reset(open(name == 0 ? "." : path.substr(0, name).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  return entry;
}

Draft::Draft(FolderEntry entry, mode_t mode) : entry_(std::move(entry)) {
  if (!entry_.folder) return;
  std::uint64_t random = 0;
  // Early in a boot, this flag does not wait for entropy. Linux before 5.6 refuses it.
  if (getrandom(&random, sizeof random, GRND_INSECURE) < 0 && getrandom(&random, sizeof random, 0) < 0)
    return;
  hidden_name_ = std::string(kNameStart) + std::to_string(random);
  file_.reset(
      openat(entry_.folder.get(), hidden_name_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
}

Draft::~Draft() {
  if (file_) unlinkat(entry_.folder.get(), hidden_name_.c_str(), 0);
}

bool Draft::commit() {
  const int folder = entry_.folder.get();
  if (renameat(folder, hidden_name_.c_str(), folder, entry_.name.c_str()) != 0) return false;
  file_.reset();
  return true;
}

}  // namespace pmc::os
