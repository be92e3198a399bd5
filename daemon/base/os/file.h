// SPDX-License-Identifier: GPL-2.0-or-later
// Whole-file reads and writes, for files that the kernel or we ourselves wrote.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

namespace pmc::os {

/// The C library's words for an errno value.
std::string error_text(int error);

/// The file's bytes, or nothing (with errno set) if it cannot be read.
std::optional<std::string> read_file(const std::string& path);

/// The file's first line without its end; empty if it cannot be read.
std::string read_line(const std::string& path);

/// Writes all of `bytes`, or returns false with errno set.
bool write_all(int fd, std::string_view bytes);

/// Replaces the file so that readers, and a machine that crashes, see the old or the new one whole.
/// The umask applies to `mode`. Throws Error.
void replace_file(const std::string& path, std::string_view bytes, mode_t mode = 0666);

}  // namespace pmc::os
