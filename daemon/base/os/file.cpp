// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/os/file.h"

#include <fcntl.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "base/model/error.h"
#include "base/os/draft.h"
#include "base/os/fd.h"

namespace pmc::os {

std::string error_text(int error) {
  return std::generic_category().message(error);
}

std::optional<std::string> read_file(const std::string& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return std::nullopt;
  std::string bytes;
  std::array<char, 16384> chunk;  // NOLINT(*-member-init): read() fills it
  for (;;) {
    const ssize_t got = read(file.get(), chunk.data(), chunk.size());
    if (got == 0) return bytes;
    if (got > 0) {
      bytes.append(chunk.data(), static_cast<std::size_t>(got));
    } else if (errno != EINTR) {
      return std::nullopt;
    }
  }
}

std::string read_line(const std::string& path) {
  const std::string bytes = read_file(path).value_or("");
  return bytes.substr(0, bytes.find('\n'));
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t put = write(fd, bytes.data(), bytes.size());
    if (put >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(put));
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

void replace_file(const std::string& path, std::string_view bytes, mode_t mode) {
  Draft draft(path, mode);
  if (draft.fd() >= 0 && write_all(draft.fd(), bytes) && fsync(draft.fd()) == 0 && draft.commit()) return;
  const int error = errno;
  throw Error(
      "cannot write " + path + ": " + error_text(error),
      error == ENOSPC ? "free some space on that filesystem" : "check the folder and its permissions");
}

}  // namespace pmc::os
