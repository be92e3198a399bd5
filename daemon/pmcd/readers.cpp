// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcd/readers.h"

#include <dirent.h>
#include <fcntl.h>
#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

#include <memory>

#include "model/error.h"
#include "os/file.h"

namespace pmc::pmcd {
namespace {

/// The folder may be one that holds other things too, so only the files of a store are touched.
void share_files(const std::string& dir, std::string_view prefix) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(
      fdopendir(open(dir.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)), closedir);
  if (!folder) return;
  const int fd = dirfd(folder.get());
  const auto share = [fd](const char* name) {
    struct stat status {};
    const bool ours = fstatat(fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && status.st_uid == geteuid() &&
                      (S_ISDIR(status.st_mode) || (S_ISREG(status.st_mode) && status.st_nlink == 1));
    return ours && fchownat(fd, name, static_cast<uid_t>(-1), getegid(), AT_SYMLINK_NOFOLLOW) == 0;
  };
  share(".");
  while (const dirent* entry = readdir(folder.get())) {
    const std::string name = static_cast<const char*>(entry->d_name);
    if (name.starts_with(prefix) && !name.starts_with('.')) share(name.c_str());
  }
}

}  // namespace

void join_group(const std::string& name) {
  const group* found = getgrnam(name.c_str());
  if (found == nullptr || setgid(found->gr_gid) != 0) {
    throw Error("cannot join the group " + name + ": " + os::error_text(errno),
                "run as root; under systemd, name it in the unit's Group= too");
  }
}

void share_store(const std::string& dir) {
  share_files(dir, "store.db");
  share_files(dir + "/reports", "");
}

}  // namespace pmc::pmcd
