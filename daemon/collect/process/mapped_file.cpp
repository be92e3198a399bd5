// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/process/mapped_file.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

#include "base/os/clock.h"
#include "base/os/file.h"
#include "base/os/process_tree.h"
#include "base/os/untrusted_file.h"
#include "collect/process/mapped_inode.h"
#include "collect/process/snapshot.h"

namespace pmc::process {
namespace {

constexpr std::string_view kDeletedMark = " (deleted)";

std::string map_files_entry(std::uint32_t task, const Mapping& mapping) {
  return os::proc_path(task,
                       fmt::format("map_files/{:x}-{:x}", mapping.start, mapping.start + mapping.length));
}

/// The kernel splits and merges ranges without a record, so their bounds may have moved.
std::string moved_map_files_entry(std::uint32_t task, const Mapping& mapping) {
  for (const Mapping& now : parse_maps(os::read_file(os::proc_path(task, "maps")).value_or(""))) {
    if (now.start < mapping.start + mapping.length && mapping.start < now.start + now.length &&
        static_cast<std::uint32_t>(now.inode) == static_cast<std::uint32_t>(mapping.inode)) {
      return map_files_entry(task, now);
    }
  }
  return {};
}

Nanos monotonic_time_of(const timespec& stamp) {
  const Nanos seconds = std::clamp<Nanos>(stamp.tv_sec, 0, INT64_MAX / kSecond / 2);
  return seconds * kSecond + stamp.tv_nsec - os::wall_now() + os::monotonic_now();
}

/// Writing to a lower file copies it up under the same number, and a mapping from before keeps the old one.
bool may_be_later_copy(const LocatedFile& file, const Mapping& mapping) {
  const Nanos written =
      std::min(monotonic_time_of(file.status.st_mtim), monotonic_time_of(file.status.st_ctim));
  return written > mapping.time && written <= os::monotonic_now() && is_on_overlayfs(file.path_fd);
}

class FileSearch {
 public:
  explicit FileSearch(const Mapping& mapping) : mapping_(mapping) {}

  bool through_process(std::uint32_t task) {
    if (accept(os::locate(map_files_entry(task, mapping_)), true)) return true;
    const bool privileged = errno != EPERM && errno != EACCES;
    if (accept(os::locate(os::proc_path(task, "exe")), true)) return true;
    return privileged && accept(os::locate(moved_map_files_entry(task, mapping_)), true);
  }

  bool by_path_of(std::uint32_t pid) {
    const os::Fd root = os::locate(os::proc_path(pid, "root"));
    return root && by_path(root.get());
  }

  bool by_path(int root) {
    os::Fd path_fd = os::locate_without_links(root, mapping_.path);
    if (!path_fd && errno == EACCES) result_.forbidden = true;
    return accept(std::move(path_fd), false);
  }

  /// Without privilege, a file that has no path can only be had from a descriptor that is still open.
  bool through_descriptors(std::uint32_t pid) {
    constexpr std::size_t kMostTried = 256;
    std::vector<std::string> numbers = os::list_folder(os::proc_path(pid, "fd"));
    numbers.resize(std::min(numbers.size(), kMostTried));
    return std::ranges::any_of(numbers, [&](const std::string& number) {
      return accept(os::locate(os::proc_path(pid, "fd/" + number)), true);
    });
  }

  LocatedFile take() { return std::move(result_); }

 private:
  /// The change time cannot be forged, but also moves on unlink and rename. While the process holds
  /// the inode it cannot have been reused, and the time of the last write will do.
  bool accept(os::Fd path_fd, bool held) {
    LocatedFile file{.path_fd = std::move(path_fd)};
    if (!file.path_fd || fstat(file.path_fd.get(), &file.status) != 0) return false;
    if (!is_mapped_inode(file.path_fd, file.status, mapping_) || may_be_later_copy(file, mapping_))
      return false;
    file.settled = written_by(file.status.st_ctim);
    if (file.settled > mapping_.time && (held || is_still_mapped(mapping_))) {
      file.settled = std::min(file.settled, written_by(file.status.st_mtim));
    }
    // A time in the future is some other clock's, and says nothing.
    if (file.settled > os::monotonic_now() + kSecond) file.settled = 0;
    result_ = std::move(file);
    return true;
  }

  const Mapping& mapping_;
  LocatedFile result_;
};

}  // namespace

MappingKind kind_of(const Mapping& mapping) {
  const std::string path = plain_path(mapping);
  if (path == "[vdso]") return MappingKind::vdso;
  if (path == "[vsyscall]") return MappingKind::vsyscall;
  if (mapping.inode == 0 || path == "/dev/zero" || path == "/anon_hugepage" || path.starts_with("/SYSV")) {
    return MappingKind::anonymous;
  }
  const bool dump = path.ends_with(".dump") && path.compare(path.rfind('/') + 1, 4, "jit-") == 0;
  return dump ? MappingKind::jitdump : MappingKind::file;
}

bool is_shared_memory(const Mapping& mapping) {
  return mapping.path.starts_with("/memfd:") || mapping.path.starts_with("/dev/shm/") ||
         mapping.path.ends_with(kDeletedMark);
}

std::string plain_path(const Mapping& mapping) {
  const std::string& path = mapping.path;
  return path.ends_with(kDeletedMark) ? path.substr(0, path.size() - kDeletedMark.size()) : path;
}

LocatedFile locate_mapped_file(const Mapping& mapping, const std::vector<std::uint32_t>& relatives) {
  FileSearch search(mapping);
  const auto by_relative = [&](std::uint32_t pid) { return search.by_path_of(pid); };
  const bool found = search.through_process(mapping.pid) ||
                     (mapping.tid != mapping.pid && search.through_process(mapping.tid)) ||
                     search.by_path_of(mapping.pid) || search.by_path(AT_FDCWD) ||
                     std::ranges::any_of(relatives, by_relative);
  if (!found && mapping.path.ends_with(kDeletedMark)) search.through_descriptors(mapping.pid);
  return search.take();
}

bool is_still_mapped(const Mapping& mapping) {
  struct stat status {};
  if (stat(map_files_entry(mapping.pid, mapping).c_str(), &status) == 0 &&
      static_cast<std::uint32_t>(status.st_ino) == static_cast<std::uint32_t>(mapping.inode)) {
    return true;
  }
  return !moved_map_files_entry(mapping.pid, mapping).empty();
}

Nanos written_by(const timespec& stamp) {
  // Filesystems stamp with the coarse clock, which lags by up to a tick.
  return monotonic_time_of(stamp) + os::tick_length();
}

}  // namespace pmc::process
