// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/shared_filesystem.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/vfs.h>

#include <array>
#include <filesystem>
#include <sstream>

#include "base/os/fd.h"
#include "base/os/file.h"
#include "store/local/folder.h"
#include "store/local/schema.h"

namespace pmc::store {
namespace {

/// By the type that statfs(2) gives.
constexpr auto kSharedFilesystems = std::to_array<std::pair<std::uint32_t, Filesystem>>({
    {0x00006969, {Sharing::network, "NFS"}},
    {0x0000517B, {Sharing::network, "SMB"}},
    {0xFE534D42, {Sharing::network, "SMB"}},
    {0xFF534D42, {Sharing::network, "SMB"}},
    {0x00C36400, {Sharing::network, "CephFS"}},
    {0x5346414F, {Sharing::network, "AFS"}},
    {0x6B414653, {Sharing::network, "AFS"}},
    {0x73757245, {Sharing::network, "Coda"}},
    {0x0BD00BD0, {Sharing::network, "Lustre"}},
    {0x47504653, {Sharing::network, "GPFS"}},
    {0x19830326, {Sharing::network, "BeeGFS"}},
    {0xAAD7AAEA, {Sharing::network, "PanFS"}},
    {0x01161970, {Sharing::network, "GFS2"}},
    {0x7461636F, {Sharing::network, "OCFS2"}},
    {0x65735546, {Sharing::possible, "FUSE"}},
    {0x01021997, {Sharing::possible, "9p"}},
    {0x786F4256, {Sharing::possible, "vboxsf"}},
    {0x7C7C6673, {Sharing::possible, "prl_fs"}},
});

constexpr const char* kNoteOpening = "pmcsample-writer";

/// Where a writer runs.
struct WriterPlace {
  std::string boot_id;
  std::uint64_t device = 0;  ///< It tells two mounts on one machine apart.
  std::uint64_t inode = 0;   ///< Of the note. It tells the note from a copy.
  std::string host;
};

std::string note_path(const std::string& dir) {
  return dir + "/pmcd.writer";
}

WriterPlace this_place(int note) {
  struct stat status {};
  utsname names{};
  fstat(note, &status);
  uname(&names);
  const std::string boot_id = os::read_line("/proc/sys/kernel/random/boot_id");
  return {boot_id.empty() ? "unknown" : boot_id, status.st_dev, status.st_ino, &names.nodename[0]};
}

os::Fd open_note(const std::string& path) {
  return os::Fd(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
}

std::string text_of_note(const os::Fd& note) {
  std::array<char, 256> bytes{};
  const ssize_t got = note ? pread(note.get(), bytes.data(), bytes.size(), 0) : 0;
  return {bytes.data(), static_cast<std::size_t>(std::max<ssize_t>(got, 0))};
}

enum class NotedWriter : std::uint8_t { none, this_mount, this_machine };

/// Throws Error if the note names another machine.
NotedWriter noted_writer(const std::string& dir) {
  const os::Fd note = open_note(note_path(dir));
  if (!note) return NotedWriter::none;
  std::istringstream words(text_of_note(note));
  std::string opening;
  WriterPlace noted;
  words >> opening >> noted.boot_id >> noted.device >> noted.inode >> std::ws;
  std::getline(words, noted.host);
  const WriterPlace here = this_place(note.get());
  if (opening != kNoteOpening || noted.inode != here.inode) return NotedWriter::none;
  if (noted.boot_id == here.boot_id && noted.device == here.device) return NotedWriter::this_mount;
  if (noted.boot_id == here.boot_id || noted.host == here.host) return NotedWriter::this_machine;
  throw Error(
      fmt::format("{} is being written on the machine {}, and cannot be used from another", dir, noted.host),
      "run this there, or wait; if that writer was killed, delete " + note_path(dir));
}

/// An open connection holds a lock on its database. Closing this descriptor drops those of our own process.
bool is_open_elsewhere(const std::string& path) {
  const os::Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct flock lock {
    .l_type = F_WRLCK, .l_whence = SEEK_SET
  };
  return file && fcntl(file.get(), F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

}  // namespace

Filesystem filesystem_of(const std::string& path) {
  std::error_code error;
  std::filesystem::path existing = std::filesystem::absolute(path, error);
  struct statfs status {};
  while (statfs(existing.c_str(), &status) != 0 && existing.has_relative_path())
    existing = existing.parent_path();
  for (const auto& [type, filesystem] : kSharedFilesystems) {
    if (type == static_cast<std::uint32_t>(status.f_type)) return filesystem;
  }
  return {};
}

void refuse_network_filesystem(const std::string& dir) {
  const Filesystem filesystem = filesystem_of(dir);
  if (filesystem.sharing != Sharing::network) return;
  throw Error(fmt::format("{} is on {}, where an outage would stall a daemon and break its store's locks",
                          dir, filesystem.name),
              "name a folder on a local disk with --dir");
}

WriterNote::WriterNote(const std::string& dir) {
  const std::string path = note_path(dir);
  noted_writer(dir);
  // Any note that is left is a copy, or is from a writer on this machine, which would hold the lock.
  const std::string left = text_of_note(open_note(path));
  if (left.starts_with(kNoteOpening) || regular_file_size(path) == 0U) unlink(path.c_str());
  if (filesystem_of(dir).sharing == Sharing::none) return;

  const os::Fd note(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kFileMode));
  if (note) {
    const WriterPlace here = this_place(note.get());
    text_ = fmt::format("{} {} {} {} {}\n", kNoteOpening, here.boot_id, here.device, here.inode, here.host);
  }
  if (!note || !os::write_all(note.get(), text_) || fsync(note.get()) != 0) {
    const int error = errno;
    if (note) unlink(path.c_str());
    throw_if_disk_failed(path, error);
    throw Error("cannot create " + path + ": " + os::error_text(error),
                "see whether another machine writes there, or name a folder on a local disk");
  }
  path_ = path;
}

WriterNote::~WriterNote() {
  if (!path_.empty() && text_of_note(open_note(path_)) == text_) unlink(path_.c_str());
}

bool may_join_writer(const std::string& dir) {
  const NotedWriter writer = noted_writer(dir);
  if (writer == NotedWriter::this_mount) return true;
  if (writer == NotedWriter::none && filesystem_of(dir).sharing == Sharing::none) return true;
  // A writer on the server's own disk leaves no note.
  if (is_open_elsewhere(database_path(dir))) {
    throw Error(dir + " is in use on another machine or through another mount, and cannot be read from here",
                "run this where its writer runs, or wait until that has ended");
  }
  return false;
}

std::string database_version(const std::string& dir) {
  std::string version;
  for (const char* suffix : {"", "-wal"}) {
    struct statx status {};
    statx(AT_FDCWD, (database_path(dir) + suffix).c_str(), AT_STATX_FORCE_SYNC, STATX_SIZE | STATX_MTIME,
          &status);
    version += fmt::format("{} {} {} ", std::uint64_t{status.stx_size}, std::int64_t{status.stx_mtime.tv_sec},
                           std::uint32_t{status.stx_mtime.tv_nsec});
  }
  return version;
}

}  // namespace pmc::store
