// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcd/readers.h"

#include <fcntl.h>
#include <grp.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/model/error.h"
#include "base/os/file.h"
#include "base/os/untrusted_file.h"
#include "base/text/escape.h"
#include "store/local/builds.h"
#include "store/local/folder.h"
#include "store/local/report_files.h"

namespace pmc::pmcd {
namespace {

void give_to_group(const std::string& path) {
  const os::Fd file = os::locate_without_links(AT_FDCWD, path);
  struct stat status {};
  const bool ours = file && fstat(file.get(), &status) == 0 && status.st_uid == geteuid() &&
                    (S_ISDIR(status.st_mode) || (S_ISREG(status.st_mode) && status.st_nlink == 1));
  if (ours && fchownat(file.get(), "", static_cast<uid_t>(-1), getegid(), AT_EMPTY_PATH) != 0) {
    spdlog::warn("cannot give {} to the group: {}", text::printable(path), os::error_text(errno));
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
  // The folder may hold other things too, so only the files of the store are touched.
  give_to_group(dir);
  give_to_group(store::reports_folder(dir));
  for (const std::string& path : store::own_files(dir)) give_to_group(path);
  give_to_group(store::builds_folder(dir));
  for (const store::KeptFile& file : store::list_kept_files(dir)) {
    if (!file.is_public) continue;
    give_to_group(file.path.substr(0, file.path.rfind('/')));
    give_to_group(file.path);
  }
}

}  // namespace pmc::pmcd
