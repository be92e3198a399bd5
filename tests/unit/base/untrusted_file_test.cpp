// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/os/untrusted_file.h"

#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <random>

#include "base/os/kernel_features.h"
#include "unit/catch.h"
#include "unit/temp_dir.h"

namespace pmc::os {
namespace {

ino_t inode_of(const Fd& place) {
  struct stat status {};
  return place && fstat(place.get(), &status) == 0 ? status.st_ino : 0;
}

}  // namespace

TEST_CASE("walking a path by steps finds what openat2 finds, and refuses what it refuses") {
  if (!kernel_has(Feature::openat2)) {
    WARN("this kernel has no openat2 to compare with");
    return;
  }
  const TempDir dir;
  for (const char* folder : {"/d", "/d/d", "/d/d/d"}) {
    const std::string path = dir.path() + folder;
    std::filesystem::create_directory(path);
    std::ofstream(path + "/file").put('x');
    std::filesystem::create_symlink("..", path + "/link");
  }
  const Fd root = locate(dir.path() + "/d");
  const std::array names{"d", "d", "..", "..", ".", "", "file", "link", "missing"};
  std::mt19937 random(1);
  int found = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string path;
    for (unsigned left = 1 + random() % 6; left > 0; --left)
      path.append("/").append(names.at(random() % names.size()));
    const ino_t expected = inode_of(locate_without_links(root.get(), path));
    found += expected != 0 ? 1 : 0;
    INFO(path);
    REQUIRE(inode_of(locate_by_steps(root.get(), path)) == expected);
  }
  CHECK((found > 500 && found < 2500));
}

}  // namespace pmc::os
