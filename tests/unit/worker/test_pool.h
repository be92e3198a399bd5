// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <fcntl.h>

#include <array>
#include <filesystem>

#include "base/os/clock.h"
#include "base/os/process_tree.h"
#include "code/worker/client.h"
#include "code/worker/pool.h"
#include "unit/catch.h"
#include "unit/worker/test_request.h"

namespace pmc::code {

using Cause = WorkerError::Cause;

struct TestPool {
  explicit TestPool(const WorkerPool::Options& options = {TEST_WORKER})
      : pool(std::make_shared<WorkerPool>(options)) {}

  /// Nothing if the call succeeds. Any thread may call.
  std::optional<Cause> failure_of(const TestRequest& request, const CallOptions& options = {}) try {
    client.call(request, options);
    return std::nullopt;
  } catch (const WorkerError& error) {
    return error.cause;
  }
  int pid(const CallOptions& options = {}) { return client.call(TestRequest(), options).pid; }

  std::shared_ptr<WorkerPool> pool;
  WorkerClient client{pool};
};

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    REQUIRE(pipe2(ends.data(), O_CLOEXEC) == 0);
    reading = Descriptor(os::Fd(ends[0]));
    writing.reset(ends[1]);
  }

  Descriptor reading;
  os::Fd writing;
};

inline bool eventually(const std::function<bool()>& condition) {
  for (const Nanos end = os::monotonic_now() + 2 * kMinute; os::monotonic_now() < end; usleep(2000)) {
    if (condition()) return true;
  }
  return false;
}

inline bool is_gone(int pid) {
  return !std::filesystem::exists(os::proc_path(pid, ""));
}

}  // namespace pmc::code
