// SPDX-License-Identifier: GPL-2.0-or-later
#include "os/output.h"

#include <fcntl.h>

#include <cerrno>
#include <csignal>
#include <filesystem>
#include <utility>

#include "os/draft.h"
#include "os/file.h"

namespace pmc::os {
namespace {

constexpr mode_t kOwnerOnly = S_IRUSR | S_IWUSR;

/// Such a path stands for a file that our caller has opened, and may be adding to.
bool names_descriptor(const std::string& path) {
  return path == "/dev/stdout" || path == "/dev/stderr" || path.starts_with("/dev/fd/") ||
         path.starts_with("/proc/");
}

std::string folder_of(const std::string& path) {
  return std::filesystem::absolute(path).parent_path();
}

}  // namespace

Output::Output(const std::string& path, Readers readers)
    : name_(path == "-" ? "standard output" : path), readers_(readers) {
  std::signal(SIGXFSZ, SIG_IGN);  // Or a limit on size would leave an unfinished file behind.
  if (path == "-") {
    file_.reset(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
    if (!file_) throw failure(errno);
    return;
  }
  // Opening it leaves the kernel to judge its permissions, and the links that lead to it.
  const bool borrowed = names_descriptor(path);
  file_.reset(open(path.c_str(), O_WRONLY | O_NOCTTY | O_CLOEXEC | (borrowed ? O_APPEND : 0)));
  if (file_) {
    if (borrowed || fstat(file_.get(), &old_) != 0 || !S_ISREG(old_.st_mode)) return;
    std::error_code error;
    target_ = std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(file_.get()), error);
    if (error) throw failure(error.value());
    return;
  }
  if (errno != ENOENT || path.empty() ||
      faccessat(AT_FDCWD, folder_of(path).c_str(), W_OK | X_OK, AT_EACCESS) != 0) {
    throw failure(errno);
  }
  target_ = path;
}

Error Output::failure(int error) const {
  const bool no_room = error == ENOSPC || error == EDQUOT || error == EFBIG;
  return {"cannot write " + name_ + ": " + error_text(error),
          no_room ? "free some space, or name another file" : "name another file"};
}

void Output::write(std::string_view bytes) {
  if (!target_.empty()) {
    replace(bytes);
    target_.clear();
  } else if (!write_all(file_.get(), bytes)) {
    if (errno == EPIPE) throw ReaderGone("the reader of " + name_ + " has gone");
    throw failure(errno);
  }
}

void Output::replace(std::string_view bytes) {
  const bool like_old = file_ && readers_ == Readers::usual;
  const mode_t mode = readers_ == Readers::owner || like_old ? kOwnerOnly : DEFFILEMODE;
  Draft draft(target_, mode);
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
