// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/stat.h>

#include <csignal>
#include <fstream>

#include "base/os/file.h"
#include "unit/temp_dir.h"
#include "unit/worker/test_pool.h"

namespace pmc::code {

TEST_CASE("a worker's system calls fail unless they only compute") {
  TestPool workers;
  for (const char* call : {"open", "stat", "socket", "exec", "fork", "signal", "thread signal",
                           "signal by descriptor", "outlive", "executable memory", "shared memory"}) {
    CAPTURE(call);
    CHECK(workers.client.call(TestRequest{"system call", call}).error == EPERM);
  }
  CHECK(workers.client.call(TestRequest{"system call", "private memory"}).error == 0);
}

TEST_CASE("text and descriptors pass both ways, and one worker serves call after call") {
  TestPool workers;
  const Pipe pipe;
  const std::string text(900'000, 't');
  const TestReply reply = workers.client.call(TestRequest{"echo", text, 0, pipe.reading});
  CHECK((reply.text == text));
  char byte = 0;
  REQUIRE(write(pipe.writing.get(), "x", 1) == 1);
  CHECK(read(reply.file.get(), &byte, 1) == 1);
  CHECK(message_of<WorkerError>([&] {
          workers.client.call(TestRequest{"refuse", "no; never"});
        }) == "no; never");
  CHECK(workers.client.call(TestRequest{"last"}).pid == reply.pid);
  CHECK(workers.pid() != reply.pid);
}

TEST_CASE("a worker is killed at each of its limits, and the next call gets another") {
  TestPool workers;
  const Pipe silent;
  const auto dies_of = [&](const TestRequest& request, const std::function<void(Limits&)>& lower) {
    const int pid = workers.pid();
    Limits limits = TestRequest::kLimits;
    lower(limits);
    const std::optional<Cause> cause = workers.failure_of(request, {.limits = limits});
    CHECK(eventually([&] { return is_gone(pid); }));
    return cause;
  };
  const auto as_they_are = [](Limits&) {};
  const auto little_memory = [](Limits& limits) { limits.memory = 4 * kMebibyte; };
  CHECK(dies_of({"spin", "", kHour}, [](Limits& limits) { limits.cpu = 30 * kMillisecond; }) == Cause::cpu);
  CHECK(dies_of({"wait", "", 0, silent.reading},
                [](Limits& limits) { limits.blocked = 50 * kMillisecond; }) == Cause::blocked);
  if (!kSanitized) {
    CHECK(dies_of({"allocate", "", 5 * kMebibyte}, little_memory) == Cause::memory);
    CHECK(dies_of({"lift limit and allocate", "", 20 * kMebibyte, silent.reading}, little_memory) ==
          Cause::memory);
    CHECK(dies_of({"fill page tables", "", 20 * kMebibyte, silent.reading}, little_memory) == Cause::memory);
  }
  CHECK(dies_of({"ask", "", 90'000}, [](Limits& limits) { limits.cpu = kMillisecond; }) == Cause::cpu);
  CHECK(dies_of({"long reply", "", 2 * kMebibyte}, as_they_are) == Cause::memory);
  CHECK(dies_of({"crash"}, as_they_are) == Cause::crashed);
  CHECK(dies_of({"echo", "nonsense"}, as_they_are) == Cause::crashed);
}

TEST_CASE("a worker within its limits lives, and the time that it computes is not taken for waiting") {
  TestPool workers;
  const Limits limits{.cpu = kMinute, .blocked = 100 * kMillisecond, .memory = 8 * kMebibyte};
  CHECK(!workers.failure_of({"allocate", "", 6 * kMebibyte}, {.limits = limits}));
  CHECK(!workers.failure_of({"spin", "", 200 * kMillisecond}, {.limits = limits}));
}

TEST_CASE("a file that shrinks costs only its worker, and is not read again until it changes") {
  TestPool workers;
  const TempDir folder;
  const std::string path = folder.path() + "/file";
  constexpr std::size_t kSize = 1U << 17U;
  std::ofstream(path) << std::string(kSize, 'x');
  const Descriptor file(os::Fd(open(path.c_str(), O_RDONLY | O_CLOEXEC)));
  const TestRequest request{"read mapped", "", kSize, file};
  const CallOptions shrinking{Input::of_file(file.get(), path), [&](const FileRequest&) {
                                std::filesystem::resize_file(path, 0);
                                return FileAnswer();
                              }};
  CHECK(workers.failure_of(request, shrinking) == Cause::crashed);
  CHECK(workers.failure_of(request, shrinking) == Cause::crashed);
  const PoolStatus status = workers.client.status();
  CHECK(status.started == 1);
  CHECK(status.killed == 1);
  CHECK(status.last_fatal_inputs.at(0).name == path);

  std::ofstream(path) << std::string(kSize + 1, 'y');
  CHECK(workers.client.call(request, {Input::of_file(file.get(), path)}).text == "y");
}

TEST_CASE("an input is not blamed when somebody else kills its worker") {
  TestPool workers;
  const Pipe silent;
  const int pid = workers.pid();
  const CallOptions options{{0, "key"}, [&](const FileRequest&) {
                              kill(pid, SIGKILL);
                              return FileAnswer();
                            }};
  CHECK(workers.failure_of({"wait", "", 0, silent.reading}, options) == Cause::unavailable);
  CHECK(!workers.failure_of({}, options));
}

TEST_CASE("a symbolizer that is missing, broken or of another version is named, with a remedy") {
  const TempDir folder;
  const std::string path = folder.path() + "/symbolizer";
  const auto problem = [](const std::string& program) {
    TestPool workers({program});
    CHECK(workers.failure_of({}) == Cause::unavailable);
    return workers.client.status().problem;
  };
  CHECK(problem(path) == path + " cannot be started (No such file or directory); install pmcsample again");
  CHECK(problem("/bin/true").starts_with("/bin/true did not start up; "));

  const std::string script =
      std::filesystem::path(TEST_WORKER).replace_filename("other-version-" + std::to_string(getpid()));
  // A Hello of 11 bytes: the version 9.9, and nothing missing.
  std::ofstream(script) << "#!/bin/sh\nprintf '\\0\\0\\0\\0\\13\\0\\0\\0\\3\\0\\0\\09.9\\0\\0\\0\\0' >&3\n";
  chmod(script.c_str(), 0755);
  CHECK(problem(script).starts_with(script + " is of version 9.9, and worker_test of "));
  unlink(script.c_str());
}

}  // namespace pmc::code
