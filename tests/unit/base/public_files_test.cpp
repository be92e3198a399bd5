// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <thread>

#include "base/os/untrusted_file.h"
#include "unit/catch.h"
#include "unit/temp_dir.h"

TEST_CASE("a file in a closed folder never passes for public, however its folders are swapped") {
  const TempDir temp;
  const std::filesystem::path top = temp.path();
  chmod(top.c_str(), 0755);
  for (const char* folder : {"open", "closed"}) {
    std::filesystem::create_directory(top / folder);
    std::ofstream(top / folder / "file") << "text";
    chmod((top / folder / "file").c_str(), 0644);
  }
  chmod((top / "open").c_str(), 0755);
  chmod((top / "closed").c_str(), 0700);
  CHECK(pmc::os::everyone_may_read(pmc::os::locate(top / "open/file").get()));
  const pmc::os::Fd hidden = pmc::os::locate(top / "closed/file");
  const std::jthread swapper([&](const std::stop_token& stop) {
    while (!stop.stop_requested())
      renameat2(AT_FDCWD, (top / "open").c_str(), AT_FDCWD, (top / "closed").c_str(), RENAME_EXCHANGE);
  });
  int passed = 0;
  for (int trial = 0; trial < 20'000; ++trial) passed += pmc::os::everyone_may_read(hidden.get()) ? 1 : 0;
  CHECK(passed == 0);
}
