// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/annotate/source_access.h"

#include <unistd.h>

#include "unit/catch.h"

using pmc::present::as_nobody;
using pmc::present::open_public_source;

TEST_CASE("root never checks a text itself, and outlives a check that ends badly") {
  const uid_t own = geteuid();
  CHECK(as_nobody([] { return std::to_string(geteuid()); }) == std::to_string(own == 0 ? 65534 : own));
  CHECK(as_nobody([] { return std::string(); }).empty());
  if (own == 0) CHECK(as_nobody([]() -> std::string { _exit(1); }) == "checking it failed");
}

TEST_CASE("the kernel's own files are never source, whatever their modes") {
  CHECK(open_public_source("/etc/passwd", {}));
  for (const char* path : {"/proc/kallsyms", "/proc/self/maps", "/sys/kernel/notes", "/dev/zero"})
    CHECK_FALSE(open_public_source(path, {"/"}));
}
