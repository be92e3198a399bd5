// SPDX-License-Identifier: GPL-2.0-or-later
// Opens the very file that a process mapped, whatever has become of its path.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/model/record.h"
#include "base/os/fd.h"

namespace pmc::process {

enum class MappingKind { file, anonymous, vdso, vsyscall, jitdump };
MappingKind kind_of(const Mapping& mapping);

/// Whether it is the C library or the dynamic loader.
bool is_c_runtime(std::string_view path);

/// Whether the file is memory by another name, in which a runtime may generate code.
bool is_shared_memory(const Mapping& mapping);

/// The path without the kernel's " (deleted)".
std::string plain_path(const Mapping& mapping);

struct LocatedFile {
  os::Fd path_fd;  ///< O_PATH; none if the file was not found.
  struct stat status {};
  /// An inode can be rewritten in place. From this time on it has held what it holds now, so it
  /// is what ran if it was mapped, or sampled, at or after this time.
  Nanos settled = 0;
  bool forbidden = false;  ///< It was not found for want of permission.
};

/// Looks through the process, then by path in its root, in those of `relatives`, and in ours.
/// Only the mapping's inode is accepted. It may block, as any access to a filesystem may.
LocatedFile locate_mapped_file(const Mapping& mapping, const std::vector<std::uint32_t>& relatives);

/// Whether the process still has that file at that place.
bool is_still_mapped(const Mapping& mapping);

}  // namespace pmc::process
