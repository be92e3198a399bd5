// SPDX-License-Identifier: GPL-2.0-or-later
#include "os/output.h"

#include <fcntl.h>

#include <cerrno>

#include "model/error.h"
#include "os/file.h"

namespace pmc::os {

Output::Output(const std::string& path)
    : name_(path == "-" ? "standard output" : path),
      file_(path == "-" ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                        : open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) {
  if (!file_) throw Error("cannot write " + name_ + ": " + error_text(errno), "name another file");
}

void Output::write(std::string_view bytes) const {
  if (write_all(file_.get(), bytes)) return;
  if (errno == EPIPE) throw Error("the reader of " + name_ + " has gone");
  throw Error("cannot write " + name_ + ": " + error_text(errno), "free some space, or name another file");
}

}  // namespace pmc::os
