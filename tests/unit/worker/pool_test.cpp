// SPDX-License-Identifier: GPL-2.0-or-later
#include <future>
#include <set>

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
  const Limits limits{.queue = GENERATE(Queue::load, Queue::query), .cpu = kMinute};
  const auto worker_of = [&](uid_t owner) { return workers.pid({.input = {owner}, .limits = limits}); };
  const int roots = worker_of(0);
  const int first = worker_of(1000);
  CHECK(std::set{roots, first, worker_of(1001)}.size() == 3);
  CHECK(worker_of(0) == roots);
  CHECK(worker_of(1000) == first);
}

TEST_CASE("each compartment of a user has its own worker") {
  TestPool workers;
  const auto worker_of = [&](const char* name) {
    return workers.pid({.input = {.owner = 1000, .compartment = name}});
  };
  const int first = worker_of("first");
  CHECK(std::set{first, worker_of("second"), worker_of("")}.size() == 3);
  CHECK(worker_of("first") == first);
}

TEST_CASE("the idle workers for queries hold no more together than one call may") {
  if (geteuid() != 0 || kSanitized) return;
  TestPool workers;
  const auto keep = [&](uid_t owner) {
    const Limits limits{.queue = Queue::query, .cpu = kMinute, .memory = 20 * kMebibyte};
    return workers.client.call(TestRequest{"keep", "", 8 * kMebibyte}, {.input = {owner}, .limits = limits})
        .pid;
  };
  const int oldest = keep(1000);
  const int second = keep(1001);
  CHECK(workers.client.status().running == 2);
  keep(1002);
  CHECK(workers.client.status().running == 2);
  CHECK(eventually([&] { return is_gone(oldest); }));
  CHECK(!is_gone(second));
}

TEST_CASE("the opens of one call share its time for waiting") {
  TestPool workers;
  int opens = 0;
  const auto slowly = [&](const FileRequest&) {
    ++opens;
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    return FileAnswer();
  };
  const Limits limits{.cpu = kMinute, .blocked = 250 * kMillisecond};
  CHECK(workers.failure_of({"ask", "", 10}, {.open = slowly, .limits = limits}) == Cause::blocked);
  CHECK(opens <= 3);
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
