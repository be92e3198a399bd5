// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <ftw.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>

/// In memory where that is possible, since every window is synced.
class TempDir {
 public:
  TempDir() : path_(access("/dev/shm", W_OK) == 0 ? "/dev/shm/pmc-XXXXXX" : "/tmp/pmc-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
  }
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir() {
    const auto erase = [](const char* path, const struct stat*, int, FTW*) { return std::remove(path); };
    nftw(path_.c_str(), erase, 8, FTW_DEPTH | FTW_PHYS);  // NOLINT(concurrency-mt-unsafe)
  }
  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};
