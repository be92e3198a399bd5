// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/process/mapped_inode.h"

#include <linux/magic.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include <cstring>

#include "base/os/perf_event.h"
#include "base/os/shared_map.h"
#include "base/os/untrusted_file.h"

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

}  // namespace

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

bool is_on_overlayfs(const os::Fd& path_fd) {
  return filesystem_of(path_fd) == OVERLAYFS_SUPER_MAGIC;
}

}  // namespace pmc::process
