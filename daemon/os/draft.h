// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <sys/types.h>

#include <string>

#include "os/fd.h"

namespace pmc::os {

/// A new file that takes the place of `path` once it is whole. Until then it lies beside that, under a
/// hidden name that nobody can foresee. No link is followed. Unless it is committed, it is removed.
class Draft {
 public:
  /// The umask applies to `mode`.
  Draft(std::string path, mode_t mode);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  /// Negative, with errno set, if the file could not be made.
  [[nodiscard]] int fd() const { return file_.get(); }
  /// Returns false with errno set.
  bool commit();

 private:
  std::string path_;
  std::string hidden_path_;
  Fd file_;
};

}  // namespace pmc::os
