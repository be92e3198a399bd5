// SPDX-License-Identifier: GPL-2.0-or-later
// Serves, through the client, the libraries that expect to use paths.
#pragma once

#include <functional>

#include "base/model/basics.h"
#include "code/worker/protocol.h"

namespace pmc::symbolizer {

/// Notes where a file from the client lies. libdw asks that of /proc/self/fd, to look beside the file.
void remember_path(const code::FileAnswer& answer);

/// Like open() for reading.
int open_through_client(const char* path) noexcept;

/// Like realpath().
char* resolve_through_client(const char* path, char* buffer) noexcept;

/// Where a file lies that the client has handed over lately; else empty.
std::string path_of_file(int fd);

/// While it exists, a .dwo file that cannot be opened is the one that `open` gives, unless that is -1 too.
class StandInFile : NonCopyable {
 public:
  explicit StandInFile(std::function<int()> open);
  ~StandInFile();
};

}  // namespace pmc::symbolizer
