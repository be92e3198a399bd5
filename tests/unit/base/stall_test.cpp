// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/os/stall.h"

#include <fcntl.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>

#include "unit/catch.h"

namespace pmc::os {

// A program ends only once, so the test has a process of its own.
TEST_CASE("a reader that has been given up is not waited for again, nor written to") {
  const pid_t child = fork();
  if (child == 0) {
    std::array<int, 2> ends{};
    std::string bytes(1U << 20U, 'x');
    begin_ending();
    if (pipe2(ends.data(), O_NONBLOCK) != 0 || write_to_reader(ends[1], bytes) || errno != ETIMEDOUT)
      _exit(1);
    if (read(ends[0], bytes.data(), bytes.size()) <= 0) _exit(2);
    _exit(write_to_reader(ends[1], "more") || errno != ETIMEDOUT ? 3 : 0);
  }
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
}

}  // namespace pmc::os
