// SPDX-License-Identifier: GPL-2.0-or-later
#include "web/metrics_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/model/error.h"
#include "base/os/draft.h"
#include "base/os/file.h"

namespace pmc::web {
namespace {

/// A crash may leave ours empty or full of zeros, since it is not worth waiting for the disk.
bool is_foreign(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) return false;
  if (!S_ISREG(status.st_mode)) return true;
  constexpr std::string_view kOurs = "# HELP pmcsample_";
  const os::Fd file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  std::string start(kOurs.size(), '\0');
  if (status.st_size > 0 && read(file.get(), start.data(), start.size()) < 0) return true;
  return start != kOurs && start != std::string(kOurs.size(), '\0');
}

}  // namespace

Readers likely_exporter(const std::string& path) {
  std::error_code ignored;
  std::filesystem::path folder =
      std::filesystem::weakly_canonical(std::filesystem::path(path).parent_path(), ignored);
  Readers readers = inherited_readers(folder);
  struct stat status {};
  if (stat(folder.c_str(), &status) == 0 && status.st_gid != 0 && (status.st_mode & S_IXGRP) != 0) {
    readers.groups.insert(status.st_gid);
  }
  // Debian's folder is root's, in one that belongs to the exporter's user.
  for (; folder.has_relative_path(); folder = folder.parent_path()) {
    if (stat(folder.c_str(), &status) != 0 || status.st_uid == 0) continue;
    readers.users.insert(status.st_uid);
    break;
  }
  // Its container image runs as nobody.
  if (readers.empty()) readers.users.insert(kNobody);
  for (const char* name : {"prometheus", "node_exporter", "node-exporter", "node-exp"}) {
    if (const auto user = find_user(name)) readers.users.insert(*user);
  }
  return readers;
}

bool write_metrics_file(const std::string& path, std::string_view metrics, const Readers& readers) {
  if (is_foreign(path)) {
    throw Error(path + " is not a plain file of pmcd's metrics",
                "give --metrics-file a name of its own, such as pmcsample.prom");
  }
  os::Draft draft(path, S_IRUSR | S_IWUSR);
  if (draft.fd() >= 0) {
    const bool granted = grant_reading(draft.fd(), readers);
    if ((granted || (errno == EOPNOTSUPP && fchmod(draft.fd(), S_IRUSR | S_IWUSR | S_IRGRP) == 0)) &&
        os::write_all(draft.fd(), metrics) && draft.commit()) {
      return granted;
    }
  }
  const int error = errno;
  throw Error("cannot write the metrics to " + path + ": " + os::error_text(error),
              error == EROFS ? "under systemd, add its folder to the unit's ReadWritePaths="
                             : "check its folder, and the room and permissions there");
}

void remove_metrics_file(const std::string& path) {
  if (!is_foreign(path)) unlink(path.c_str());
}

}  // namespace pmc::web
