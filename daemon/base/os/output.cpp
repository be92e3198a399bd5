// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/os/output.h"

#include <fcntl.h>

#include <cerrno>
#include <filesystem>
#include <utility>

#include "base/os/draft.h"
#include "base/os/file.h"
#include "base/os/stall.h"

namespace pmc::os {
namespace {

constexpr mode_t kOwnerOnly = S_IRUSR | S_IWUSR;

/// Such a path stands for a file that our caller has opened, and may be adding to.
bool names_descriptor(const std::string& path) {
  return path == "/dev/stdout" || path == "/dev/stderr" || path.starts_with("/dev/fd/") ||
         path.starts_with("/proc/");
}

bool was_planted(const struct stat& file, const Fd& folder) {
  struct stat around {};
  return fstat(folder.get(), &around) == 0 && is_public_folder(around) && file.st_uid != geteuid() &&
         file.st_uid != around.st_uid;
}

}  // namespace

Output::Output(const std::string& path, Readers readers)
    : name_(path == "-" ? "standard output" : path), readers_(readers) {
  if (path == "-" || names_descriptor(path)) {
    file_.reset(path == "-" ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                            : open(path.c_str(), O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC));
    if (!file_) throw failure(errno);
    return;
  }
  // Opening it leaves the kernel to judge the links that lead to it.
  Fd found(open(path.c_str(), O_PATH | O_CLOEXEC));
  if (!found && errno != ENOENT) throw failure(errno);
  std::error_code ignored;
  if (!found && std::filesystem::is_symlink(path, ignored)) {
    found.reset(open(path.c_str(), O_RDONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, DEFFILEMODE));
    if (!found) throw failure(errno);
  }
  if (found) {
    open_existing(found);
    return;
  }
  target_ = FolderEntry::at(path);
  if (!target_.folder || faccessat(target_.folder.get(), ".", W_OK | X_OK, AT_EACCESS) != 0)
    throw failure(errno);
  if (target_.name.empty()) throw failure(ENOENT);
}

void Output::open_existing(const Fd& found) {
  const std::string by_descriptor = "/proc/self/fd/" + std::to_string(found.get());
  std::error_code ignored;
  FolderEntry entry = FolderEntry::at(std::filesystem::read_symlink(by_descriptor, ignored));
  struct stat named {};
  if (fstat(found.get(), &old_) != 0) throw failure(errno);
  const bool regular = S_ISREG(old_.st_mode);
  if (regular && (fstatat(entry.folder.get(), entry.name.c_str(), &named, AT_SYMLINK_NOFOLLOW) != 0 ||
                  named.st_dev != old_.st_dev || named.st_ino != old_.st_ino)) {
    throw Error(name_ + " was moved while it was being opened", "try again");
  }
  if (!regular && was_planted(old_, entry.folder)) {
    throw Error(name_ + " is another user's, who would get the results", "name another file");
  }
  file_.reset(open(by_descriptor.c_str(), O_WRONLY | O_NOCTTY | O_CLOEXEC));
  if (!file_) throw failure(errno);
  if (regular) target_ = std::move(entry);
}

Error Output::failure(int error) const {
  const bool no_room = error == ENOSPC || error == EDQUOT || error == EFBIG;
  return {"cannot write " + name_ + ": " + error_text(error),
          no_room ? "free some space, or name another file" : "name another file"};
}

void Output::write(std::string_view bytes) {
  if (target_.folder) {
    replace(bytes);
  } else if (!write_to_reader(file_.get(), bytes)) {
    if (errno == EPIPE) throw ReaderGone("the reader of " + name_ + " has gone");
    if (errno == ETIMEDOUT) {
      throw ReaderGone("the reader of " + name_ + " has stalled, so the output is cut short",
                       "let it read to the end, or write to a file");
    }
    throw failure(errno);
  }
}

void Output::replace(std::string_view bytes) {
  const bool like_old = file_ && readers_ == Readers::usual;
  const mode_t mode = readers_ == Readers::owner || like_old ? kOwnerOnly : DEFFILEMODE;
  Draft draft(std::move(target_), mode);
  Fd fresh(draft.fd() < 0 ? -1 : fcntl(draft.fd(), F_DUPFD_CLOEXEC, 0));
  if (fresh && like_old) {
    const bool same_group = fchown(fresh.get(), old_.st_uid, old_.st_gid) == 0 ||
                            fchown(fresh.get(), static_cast<uid_t>(-1), old_.st_gid) == 0;
    fchmod(fresh.get(), old_.st_mode & (same_group ? ACCESSPERMS : S_IRWXU | S_IRWXO));
  }
  if (fresh && write_all(fresh.get(), bytes) && (!file_ || fdatasync(fresh.get()) == 0) && draft.commit()) {
    file_ = std::move(fresh);
    return;
  }
  const int error = errno;
  // The file may be a mount of its own, or lie in a folder that is not ours.
  if (!file_ || (error != EBUSY && error != EACCES && error != EPERM && error != EROFS)) throw failure(error);
  overwrite(bytes);
}

void Output::overwrite(std::string_view bytes) {
  const auto size = static_cast<off_t>(bytes.size());
  if (readers_ == Readers::owner && (old_.st_uid != geteuid() || fchmod(file_.get(), kOwnerOnly) != 0)) {
    throw Error("cannot replace " + name_ + ", nor keep others from reading it", "name another file");
  }
  if (fallocate(file_.get(), FALLOC_FL_KEEP_SIZE, 0, size) != 0 && (errno == ENOSPC || errno == EDQUOT)) {
    throw failure(errno);
  }
  if (!write_all(file_.get(), bytes) || ftruncate(file_.get(), size) != 0) throw failure(errno);
}

}  // namespace pmc::os
