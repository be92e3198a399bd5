// SPDX-License-Identifier: GPL-2.0-or-later
#include "unit/worker/test_pool.h"

namespace pmc::code {
namespace {

/// A call on a thread of its own, whose worker waits until this is released.
class HeldCall {
 public:
  HeldCall(TestPool& workers, uid_t owner, Limits limits = TestRequest::kLimits) {
    CallOptions options{{owner}, [this](const FileRequest&) { return running = true, FileAnswer(); }, limits};
    result_ = std::async(std::launch::async, [this, &workers, options] {
      return workers.failure_of({"wait", "", 0, pipe_.reading}, options);
    });
  }
  ~HeldCall() { pipe_.writing.reset(); }

  [[nodiscard]] bool runs() const {
    return eventually([this] { return running.load(); });
  }
  std::optional<Cause> result() { return result_.get(); }
  std::optional<Cause> release() {
    pipe_.writing.reset();
    return result();
  }

  std::atomic<bool> running = false;

 private:
  Pipe pipe_;
  std::future<std::optional<Cause>> result_;
};

}  // namespace

TEST_CASE("one user's slow calls hold one worker, and a full queue holds up no other") {
  TestPool workers;
  HeldCall first(workers, 1000);
  REQUIRE(first.runs());
  HeldCall second(workers, 1000);
  HeldCall third(workers, 1000);
  CHECK(!workers.failure_of({}, {{1001}}));
  HeldCall other(workers, 1001);
  HeldCall root(workers, 0);
  REQUIRE((other.runs() && root.runs()));
  CHECK(workers.failure_of({}, {.input = {1002}, .deadline = os::monotonic_now() + 30 * kMillisecond}) ==
        Cause::cancelled);
  CHECK(!workers.failure_of({}, {.input = {1000}, .limits = Limits{.queue = Queue::quick, .cpu = kMinute}}));
  CHECK(!(second.running || third.running));

  workers.client.cancel();
  for (HeldCall* call : {&first, &second, &third, &other, &root}) CHECK(call->result() == Cause::cancelled);
  CHECK(workers.failure_of({}) == Cause::cancelled);
  CHECK(workers.client.status().killed == 0);
  CHECK(WorkerClient(workers.pool).call(TestRequest{"echo", "still here"}).text == "still here");
}

TEST_CASE("a deadline ends a call that runs, and its input is not blamed") {
  TestPool workers;
  workers.pid();
  CHECK(workers.failure_of({"spin", "", kHour},
                           {.input = {0, "key"}, .deadline = os::monotonic_now() + 30 * kMillisecond}) ==
        Cause::cancelled);
  CHECK(!workers.failure_of({}, {{0, "key"}}));
}

TEST_CASE("a caller that hangs while it opens a file loses its worker and its turn") {
  TestPool workers;
  std::promise<void> hanging;
  std::promise<void> filesystem_answers;
  const Pipe silent;
  const CallOptions options{{1000},
                            [&](const FileRequest&) {
                              hanging.set_value();
                              filesystem_answers.get_future().wait();
                              return FileAnswer();
                            },
                            Limits{.queue = Queue::load, .cpu = kMinute, .blocked = 500 * kMillisecond}};
  auto hung = std::async(std::launch::async, [&] {
    return workers.failure_of({"wait", "", 0, silent.reading}, options);
  });
  REQUIRE(hanging.get_future().wait_for(std::chrono::minutes(2)) == std::future_status::ready);
  CHECK(!workers.failure_of({}, {{1000}}));
  filesystem_answers.set_value();
  CHECK(hung.get() == Cause::blocked);
}

TEST_CASE("when calls take too much memory together, the largest pays") {
  if (kSanitized) return;
  TestPool workers({.program = TEST_WORKER, .shared_memory = 16 * kMebibyte});
  Pipe pipe;
  const auto allocate = [&](uid_t owner, std::size_t mebibytes) {
    return std::async(std::launch::async, [&, owner, mebibytes] {
      return workers.failure_of({"allocate", "", mebibytes * kMebibyte, pipe.reading}, {{owner}});
    });
  };
  auto large = allocate(1000, 24);
  auto small = allocate(1001, 6);
  CHECK(large.get() == Cause::unavailable);
  pipe.writing.reset();
  CHECK(!small.get());
}

TEST_CASE("root gives a worker that has read one user's input nobody else's") {
  if (geteuid() != 0) return;
  TestPool workers;
  const int first = workers.pid({{1000}});
  CHECK(workers.pid({{1001}}) != first);
  CHECK(workers.pid({{0}}) != first);
  CHECK(workers.pid({{1000}}) == first);
}

TEST_CASE("a worker outlives the thread that first called, and ends when it is idle") {
  TestPool workers;
  const int pid = std::async(std::launch::async, [&] { return workers.pid(); }).get();
  CHECK(workers.pid() == pid);

  TestPool impatient({.program = TEST_WORKER, .idle_time = 10 * kMillisecond});
  const int idle = impatient.pid();
  CHECK(eventually([&] { return is_gone(idle); }));
}

TEST_CASE("the worker for queries ends with its client, and a file is blamed only if it kills a new one") {
  TestPool workers;
  const CallOptions query{.input = {0, "key"}, .limits = Limits{.queue = Queue::query, .cpu = kMinute}};
  const int pid = WorkerClient(workers.pool).call(TestRequest(), query).pid;
  CHECK(workers.pid(query) != pid);
  CHECK(workers.failure_of({"crash"}, query) == Cause::unavailable);
  CHECK(workers.failure_of({"crash"}, query) == Cause::crashed);
  CHECK(workers.failure_of({}, query) == Cause::crashed);
}

TEST_CASE("a flood of fatal inputs pushes out only its owner's, and a hung filesystem is tried again") {
  FatalInputs inputs;
  const WorkerError crashed(Cause::crashed, "crashed");
  inputs.add({"load", {1, "bystander"}, crashed});
  inputs.add({"load", {1, "hung"}, WorkerError(Cause::blocked, "blocked")});
  for (std::size_t file = 0; file < FatalInputs::kMost + 10; ++file)
    inputs.add({"load", {2, std::to_string(file)}, crashed});
  CHECK(inputs.entries().size() == FatalInputs::kMost);
  CHECK(inputs.find("load", {1, "bystander"}, kDay));
  CHECK(!inputs.find("identify", {1, "bystander"}, 0));
  CHECK(!inputs.find("load", {2, "11"}, 0));
  CHECK(inputs.find("load", {2, "12"}, 0));
  CHECK(inputs.find("load", {1, "hung"}, FatalInputs::kRetryAfter - 1));
  CHECK(!inputs.find("load", {1, "hung"}, FatalInputs::kRetryAfter));
}

}  // namespace pmc::code
