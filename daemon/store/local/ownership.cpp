// SPDX-License-Identifier: GPL-2.0-or-later
// Making sure that nobody has laid out a store's files for its writer to fill.

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "base/os/draft.h"
#include "base/os/fd.h"
#include "store/local/folder.h"
#include "store/local/report_files.h"
#include "store/local/schema.h"

namespace pmc::store {
namespace {

/// Root, we ourselves, or whoever made us root with sudo.
bool is_trusted_user(uid_t user) {
  const char* caller = geteuid() == 0 ? secure_getenv("SUDO_UID") : nullptr;
  return user == 0 || user == geteuid() || (caller != nullptr && std::to_string(user) == caller);
}

Error belongs_to_a_stranger(const std::string& path, uid_t user) {
  return {fmt::format("{} belongs to user {}, who could read or redirect what is written there", path, user),
          "name another folder, or take it over with chown if you trust it"};
}

void check_entry(const std::string& path, uid_t folder_owner) {
  struct stat entry {};
  if (lstat(path.c_str(), &entry) != 0 || is_trusted_user(entry.st_uid)) return;
  // A link of the folder's owner may lead only to what is theirs.
  struct stat target {};
  if (entry.st_uid != folder_owner || stat(path.c_str(), &target) != 0 || target.st_uid != folder_owner) {
    throw belongs_to_a_stranger(path, entry.st_uid);
  }
}

}  // namespace

void claim_database(const std::string& dir) {
  struct stat folder {};
  struct stat parent {};
  if (stat(dir.c_str(), &folder) != 0) return;  // Opening the database tells of this.
  // In a place like /tmp, anybody may have made it first.
  if (!is_trusted_user(folder.st_uid) && stat((dir + "/..").c_str(), &parent) == 0 &&
      os::is_public_folder(parent)) {
    throw belongs_to_a_stranger(dir, folder.st_uid);
  }
  const std::string path = database_path(dir);
  for (const std::string& other : {path + "-wal", path + "-shm", path + "-journal", reports_folder(dir)}) {
    check_entry(other, folder.st_uid);
  }
  // SQLite would let everybody read a new database. It gives the log files the database's mode.
  if (os::Fd(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kFileMode))) return;
  check_entry(path, folder.st_uid);
  struct stat status {};
  if (stat(path.c_str(), &status) == 0 && status.st_size > 0) return;
  const os::Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, kFileMode));
  if (file && fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode)) {
    fchmod(file.get(), status.st_mode & kFileMode);
  }
}

}  // namespace pmc::store
