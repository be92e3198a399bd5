// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>
#include <string_view>

#include "os/fd.h"

namespace pmc::os {

/// A file that the user named for a stream of results, or standard output for "-".
class Output {
 public:
  /// Creates or empties it. Throws Error.
  explicit Output(const std::string& path);
  /// Throws Error.
  void write(std::string_view bytes) const;

 private:
  std::string name_;
  Fd file_;
};

}  // namespace pmc::os
