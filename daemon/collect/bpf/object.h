// SPDX-License-Identifier: GPL-2.0-or-later
// The programs and maps of one of this folder's .bpf.c files, loaded into the kernel.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/os/fd.h"

namespace pmc::bpf {

class Object {
 public:
  enum class File : std::uint8_t { walker, waits };
  using Sizes = std::map<std::string, std::uint32_t>;

  /// `sizes` are the numbers of entries of some maps. It loads no optional program but `option`. Throws
  /// Error, whose text follows "since".
  explicit Object(File file, const Sizes& sizes = {}, const std::string& option = "");

  /// The descriptor of a program or a map.
  [[nodiscard]] int fd(const std::string& name) const { return parts_.at(name).get(); }
  /// Sets an entry of a map, or drops it if `value` is null. Returns whether that worked.
  [[nodiscard]] bool update(const std::string& map, const void* key, const void* value) const;

  // These return no descriptor, with errno set, on failure.

  /// Runs a program at the tracepoint that it names, for as long as the descriptor is open.
  [[nodiscard]] os::Fd attach(const std::string& program) const;
  /// Reading the descriptor runs an iterator's program, and gives what that writes.
  [[nodiscard]] os::Fd iterate(const std::string& program) const;

 private:
  std::map<std::string, os::Fd> parts_;
};

}  // namespace pmc::bpf
