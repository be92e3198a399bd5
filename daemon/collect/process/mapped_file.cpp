// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/process/mapped_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <map>
#include <mutex>

#include "base/os/clock.h"
#include "base/os/file.h"
#include "base/os/perf_event.h"
#include "base/os/process_tree.h"
#include "base/os/shared_map.h"
#include "base/os/untrusted_file.h"
#include "collect/process/maps_file.h"
#include "collect/process/quota.h"
#include "collect/process/subvolumes.h"

namespace pmc::process {
namespace {

/// How a PERF_RECORD_MMAP2 begins.
struct MappingRecord {
  perf_event_header header;
  std::uint32_t pid;
  std::uint32_t tid;
  std::uint64_t start;
  std::uint64_t length;
  std::uint64_t offset;
  std::uint32_t device_major;
  std::uint32_t device_minor;
  std::uint64_t inode;
  std::uint64_t inode_generation;
};

long filesystem_of(const os::Fd& path_fd) {
  struct statfs filesystem {};
  return fstatfs(path_fd.get(), &filesystem) == 0 ? filesystem.f_type : 0;
}

/// Maps the file, and returns what the kernel tells a profiler of that; zeros if it cannot be done.
MappingRecord trial_mapping(const os::Fd& path_fd) {
  const auto page = static_cast<std::size_t>(getpagesize());
  perf_event_attr attributes = os::dummy_attributes();
  attributes.mmap_data = attributes.mmap2 = 1;
  const os::Fd file = os::open_located(path_fd);
  const os::Fd event = os::open_perf_event(attributes, 0, -1);
  const os::SharedMap ring(event.get(), 3 * page, 0);  // A record with the longest path takes two.
  if (!file || !ring) return {};

  // The ring's own mapping may already be in it.
  const auto* control = reinterpret_cast<const perf_event_mmap_page*>(ring.data());
  const std::uint64_t before = control->data_head;
  void* start = mmap(nullptr, page, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (start == MAP_FAILED) return {};
  munmap(start, page);
  MappingRecord record{};
  std::memcpy(&record, ring.data() + page + before % page, sizeof record);
  return record.start == reinterpret_cast<std::uintptr_t>(start) ? record : MappingRecord{};
}

/// Whether `path_fd`, of which fstat() says `status`, is the inode that was mapped. It may block.
bool is_mapped_inode(const os::Fd& path_fd, const struct stat& status, const Mapping& mapping) {
  if (!S_ISREG(status.st_mode)) return false;
  if (status.st_ino == mapping.inode &&
      status.st_dev == makedev(mapping.device_major, mapping.device_minor)) {
    return true;
  }
  // On these, stat() makes up a device, and overlayfs may put its layer in the inode's top bits.
  constexpr long kBcachefsMagic = 0xca451a4e;
  const long type = filesystem_of(path_fd);
  if (static_cast<std::uint32_t>(status.st_ino) == static_cast<std::uint32_t>(mapping.inode)) {
    return type == OVERLAYFS_SUPER_MAGIC || type == BTRFS_SUPER_MAGIC || type == kBcachefsMagic;
  }
  if (type != OVERLAYFS_SUPER_MAGIC) return false;
  // After a copy-up stat() keeps the lower file's number, while older kernels, such as 6.1, name a
  // mapping by the upper file's. No system call gives that number, but a mapping of our own does.
  const MappingRecord ours = trial_mapping(path_fd);
  return ours.inode != 0 && ours.inode == mapping.inode && ours.device_major == mapping.device_major &&
         ours.device_minor == mapping.device_minor;
}

/// Whether a search through the process may take `cost` more, in bytes of its `maps` file or their worth in
/// time. A process can make each search long, and all searches share the threads that open files.
bool may_search(std::uint32_t pid, std::size_t cost) {
  constexpr std::size_t kBytesEachSecond = 48U << 20U;
  static std::mutex mutex;
  // Jobs may outlive main(), so it is never destroyed.
  static Quota& quota = *new Quota(kBytesEachSecond, 0);
  static Nanos renewed = 0;
  const std::lock_guard lock(mutex);
  if (const Nanos now = os::monotonic_now(); now - renewed >= kSecond) {
    renewed = now;
    quota.renew();
  }
  return quota.spend(pid, cost);
}

/// What opening something in /proc is worth, in bytes of a `maps` file.
constexpr std::size_t kCostOfLookup = 2048;

/// Where stat() makes up devices, a number may be that of a file in another subvolume or layer. That matters
/// for a file that was found by its path alone. The answers are kept for a while, since brief processes
/// recur.
bool is_only_such_inode(const os::Fd& path_fd, const struct stat& status, const Mapping& mapping) {
  constexpr std::size_t kMostAnswers = 256;
  constexpr Nanos kAnswersHold = kSecond;
  const long type = filesystem_of(path_fd);
  const dev_t device = makedev(mapping.device_major, mapping.device_minor);
  if (type != BTRFS_SUPER_MAGIC && status.st_dev == device) return true;
  using Key = std::tuple<dev_t, ino_t, dev_t, std::uint64_t, Nanos>;
  const Key key(status.st_dev, status.st_ino, device, mapping.inode_generation,
                os::monotonic_now() / kAnswersHold);
  static std::mutex mutex;
  static auto& answers = *new std::map<Key, bool>;  // Jobs may outlive main().
  if (const std::lock_guard lock(mutex); answers.contains(key)) return answers[key];

  const MappingRecord ours = trial_mapping(path_fd);
  const bool agrees = ours.inode == 0 ||
                      (makedev(ours.device_major, ours.device_minor) == device &&
                       (mapping.inode_generation == 0 || ours.inode_generation == mapping.inode_generation));
  bool is_only = agrees;
  if (agrees && type == BTRFS_SUPER_MAGIC) {
    const auto differs =
        differs_between_subvolumes(os::open_located(path_fd), mapping.inode, mapping.inode_generation,
                                   [&] { return may_search(mapping.pid, kCostOfLookup); });
    // Otherwise the generation must do, which is the transaction in which the inode was made.
    is_only = differs ? !*differs : ours.inode != 0 && mapping.inode_generation != 0;
  }
  const std::lock_guard lock(mutex);
  if (answers.size() == kMostAnswers) answers.clear();
  return answers[key] = is_only;
}

constexpr std::string_view kDeletedMark = " (deleted)";

std::string_view without_deleted_mark(std::string_view path) {
  return path.ends_with(kDeletedMark) ? path.substr(0, path.size() - kDeletedMark.size()) : path;
}

std::string map_files_entry(std::uint32_t task, const Mapping& mapping) {
  return os::proc_path(task,
                       fmt::format("map_files/{:x}-{:x}", mapping.start, mapping.start + mapping.length));
}

/// The kernel splits and merges ranges without a record, so their bounds may have moved.
std::string moved_map_files_entry(std::uint32_t task, const Mapping& mapping) {
  if (!may_search(mapping.pid, kCostOfLookup)) return {};
  MapsFile maps(task);
  for (std::size_t paid = 0; const auto mappings = maps.read(); paid = maps.bytes_read()) {
    for (const Mapping& now : *mappings) {
      if (now.start >= mapping.start + mapping.length) return {};
      if (mapping.start < now.start + now.length &&
          static_cast<std::uint32_t>(now.inode) == static_cast<std::uint32_t>(mapping.inode)) {
        return map_files_entry(task, now);
      }
    }
    if (!may_search(mapping.pid, maps.bytes_read() - paid)) break;
  }
  return {};
}

/// Writing to a lower file copies it up under the same number, and a mapping from before keeps the old one.
bool may_be_later_copy(const LocatedFile& file, const Mapping& mapping) {
  const Nanos written =
      std::min(os::monotonic_time_of(file.status.st_mtim), os::monotonic_time_of(file.status.st_ctim));
  return written > mapping.time && written <= os::monotonic_now() &&
         filesystem_of(file.path_fd) == OVERLAYFS_SUPER_MAGIC;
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
    // A process can have a million, so the folder is not listed whole.
    std::error_code error;
    std::filesystem::directory_iterator entry(os::proc_path(pid, "fd"), error);
    for (std::size_t tried = 0; entry != end(entry) && tried < kMostTried; entry.increment(error), ++tried) {
      if (!may_search(pid, kCostOfLookup)) break;
      if (accept(os::locate(entry->path()), true)) return true;
    }
    return false;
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
    if (!held && !is_only_such_inode(file.path_fd, file.status, mapping_)) return false;
    file.settled = os::written_by(file.status.st_ctim);
    if (file.settled > mapping_.time && (held || is_still_mapped(mapping_))) {
      file.settled = std::min(file.settled, os::written_by(file.status.st_mtim));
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
  const std::string_view path = without_deleted_mark(mapping.path);
  if (path == "[vdso]") return MappingKind::vdso;
  if (path == "[vsyscall]") return MappingKind::vsyscall;
  if (mapping.inode == 0 || path == "/dev/zero" || path == "/anon_hugepage" || path.starts_with("/SYSV")) {
    return MappingKind::anonymous;
  }
  const bool dump = path.ends_with(".dump") && path.compare(path.rfind('/') + 1, 4, "jit-") == 0;
  return dump ? MappingKind::jitdump : MappingKind::file;
}

bool is_c_runtime(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return std::ranges::any_of(std::array{"libc.so.", "libc-2.", "ld-linux", "ld-musl-", "ld-2."},
                             [&](std::string_view start) { return name.starts_with(start); });
}

bool is_shared_memory(const Mapping& mapping) {
  return mapping.path.starts_with("/memfd:") || mapping.path.starts_with("/dev/shm/") ||
         mapping.path.ends_with(kDeletedMark);
}

std::string plain_path(const Mapping& mapping) {
  return std::string(without_deleted_mark(mapping.path));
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

}  // namespace pmc::process
