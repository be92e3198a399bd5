// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/library_paths.h"

#include <sys/stat.h>

#include <cerrno>
#include <climits>
#include <cstring>
#include <map>

#include "base/text/fields.h"
#include "symbolizer/operations.h"

namespace pmc::symbolizer {
namespace {

using FileId = std::pair<dev_t, ino_t>;

/// A file is asked about soon after it came, so this is simply emptied when it is full.
constexpr std::size_t kMostKnownPaths = 64;
std::map<FileId, std::string> known_paths;
std::function<int()> open_stand_in;

FileId id_of(int fd) {
  struct stat status {};
  fstat(fd, &status);
  return {status.st_dev, status.st_ino};
}

std::string real_path_of(std::string_view path) {
  constexpr std::string_view kOwnFiles = "/proc/self/fd/";
  if (!path.starts_with(kOwnFiles))
    return ask_client({code::FileRequest::Kind::real_path, "", std::string(path)}).real_path;
  return path_of_file(text::as_number<int>(path.substr(kOwnFiles.size())).value_or(-1));
}

}  // namespace

std::string path_of_file(int fd) {
  const auto found = known_paths.find(id_of(fd));
  return found != known_paths.end() ? found->second : "";
}

StandInFile::StandInFile(std::function<int()> open) {
  open_stand_in = std::move(open);
}

StandInFile::~StandInFile() {
  open_stand_in = nullptr;
}

void remember_path(const code::FileAnswer& answer) {
  if (!answer.file) return;
  if (known_paths.size() == kMostKnownPaths) known_paths.clear();
  known_paths[id_of(answer.file.get())] = answer.real_path;
}

// An exception cannot pass through a C library. It means that the client is gone, and ends this process.

int open_through_client(const char* path) noexcept {
  int fd = ask_client({code::FileRequest::Kind::dwarf_part, "", path}).file.duplicate().release();
  if (fd < 0 && open_stand_in && !std::string_view(path).ends_with(".dwp")) fd = open_stand_in();
  if (fd < 0) errno = ENOENT;
  return fd;
}

char* resolve_through_client(const char* path, char* buffer) noexcept {
  const std::string real = real_path_of(path);
  if (real.empty() || real.size() >= PATH_MAX) {
    errno = ENOENT;
    return nullptr;
  }
  return buffer != nullptr ? static_cast<char*>(std::memcpy(buffer, real.c_str(), real.size() + 1))
                           : strdup(real.c_str());
}

}  // namespace pmc::symbolizer
