// SPDX-License-Identifier: GPL-2.0-or-later
#include "os/draft.h"

#include <fcntl.h>
#include <sys/random.h>

#include <cstdint>
#include <cstdio>

namespace pmc::os {

Draft::Draft(std::string path, mode_t mode) : path_(std::move(path)) {
  std::uint64_t random = 0;
  // Early in a boot, this flag does not wait for entropy.
  if (getrandom(&random, sizeof random, GRND_INSECURE) < 0) return;
  hidden_path_ = path_.substr(0, path_.rfind('/') + 1) + ".pmcsample-" + std::to_string(random);
  file_.reset(open(hidden_path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
}

Draft::~Draft() {
  if (file_) unlink(hidden_path_.c_str());
}

bool Draft::commit() {
  if (rename(hidden_path_.c_str(), path_.c_str()) != 0) return false;
  file_.reset();
  return true;
}

}  // namespace pmc::os
