// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/browse/query_process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <array>
#include <filesystem>
#include <list>
#include <memory>
#include <mutex>

#include "base/os/clock.h"
#include "base/os/file.h"
#include "base/os/heap.h"
#include "base/text/fields.h"
#include "base/text/quantity.h"
#include "code/symbolizer.h"
#include "code/worker/file_access.h"
#include "code/worker/protocol.h"
#include "code/worker/worker_process.h"

namespace pmc::query {
namespace {

constexpr int kGlanceMilliseconds = 20;
constexpr int kQueryNiceness = 10;
constexpr std::size_t kMostStuckQueries = 4;
constexpr std::size_t kLargestAnswer = 64U << 20U;
constexpr const char* kAskForLess = "ask for a shorter range, fewer rows or a preview";

/// Each word is its length, a colon, and its bytes. A full stop ends them.
std::string packed(const Words& words) {
  std::string bytes;
  for (const std::string& word : words) bytes.append(std::to_string(word.size())).append(":").append(word);
  return bytes + ".";
}

/// Takes them off the front. Throws Error if they stop short.
Words unpacked(std::string_view& bytes) {
  Words words;
  while (!bytes.starts_with('.')) {
    const std::size_t colon = bytes.find(':');
    const auto size = text::as_number<std::size_t>(bytes.substr(0, colon));
    if (colon == std::string_view::npos || !size || *size >= bytes.size() - colon - 1)
      throw Error("the query ended without an answer",
                  std::string("it may have lacked memory, so ") + kAskForLess);
    words.emplace_back(bytes.substr(colon + 1, *size));
    bytes.remove_prefix(colon + 1 + *size);
  }
  bytes.remove_prefix(1);
  return words;
}

/// The tarball's programs are run by their loader, which is then what /proc calls the executable.
std::string own_program() {
  if (getauxval(AT_BASE) != 0) return "/proc/self/exe";
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path().parent_path() / "bin/pmcctl";
}

/// A process that a filesystem keeps from ending is reaped by a later call. Returns how many such are left.
std::size_t reap_dying(std::unique_ptr<code::WorkerProcess> another) {
  static std::mutex mutex;
  static auto* const dying = new std::list<std::unique_ptr<code::WorkerProcess>>;
  const std::lock_guard lock(mutex);
  if (another) dying->push_back(std::move(another));
  dying->remove_if([](const auto& process) { return process->reap(); });
  return dying->size();
}

void end_and_reap(code::WorkerProcess* ending) {
  ending->kill();
  std::ignore = ending->end(kSecond / 2);
  reap_dying(std::unique_ptr<code::WorkerProcess>(ending));
}

/// Adds what has come, and returns whether more may follow.
bool receive_more(int socket, std::string& bytes) {
  std::array<char, 65536> buffer{};
  const ssize_t size = TEMP_FAILURE_RETRY(recv(socket, buffer.data(), buffer.size(), 0));
  if (size > 0) bytes.append(buffer.data(), size);
  return size > 0;
}

}  // namespace

Words ask_query_process(const Words& question, const QueryLimits& limits,
                        const std::function<bool()>& abandoned) {
  if (reap_dying(nullptr) >= kMostStuckQueries)
    throw OverLimit("earlier queries are stuck in a filesystem that does not answer", "mend or unmount it");
  const Nanos deadline = os::monotonic_now() + limits.time;
  const std::unique_ptr<code::WorkerProcess, void (*)(code::WorkerProcess*)> process(
      new code::WorkerProcess(own_program(), true), end_and_reap);
  Words environment;
  for (char** entry = environ; *entry != nullptr; ++entry) environment.emplace_back(*entry);
  const std::string asked = packed(environment) + packed(question);
  std::string bytes;
  for (std::string_view unsent = asked;;) {
    pollfd socket{process->socket(), static_cast<short>(unsent.empty() ? POLLIN : POLLIN | POLLOUT)};
    poll(&socket, 1, kGlanceMilliseconds);
    if ((socket.revents & POLLOUT) != 0) {
      unsent.remove_prefix(
          std::max<ssize_t>(0, send(socket.fd, unsent.data(), unsent.size(), MSG_NOSIGNAL | MSG_DONTWAIT)));
      if (unsent.empty()) shutdown(socket.fd, SHUT_WR);
    }
    if ((socket.revents & ~POLLOUT) != 0 && !receive_more(socket.fd, bytes)) break;
    if (abandoned()) throw Error("the request was abandoned", "ask again");
    if (bytes.size() > kLargestAnswer) throw OverLimit("the answer is over 64 MiB long", kAskForLess);
    if (os::monotonic_now() > deadline) {
      throw OverLimit("the query took more than " + text::format_duration(limits.time),
                      kAskForLess + std::string(", or raise --query-time"));
    }
    if (process->private_memory() > limits.memory) {
      throw OverLimit(fmt::format("the query took more than {} MiB of memory", limits.memory >> 20U),
                      kAskForLess + std::string(", or raise --query-memory"));
    }
  }
  std::string_view unread = bytes;
  return unpacked(unread);
}

void act_as_query_process(std::span<char*> arguments, Words (*answer)(const Words&)) {
  ucred server{};
  socklen_t size = sizeof server;
  if (arguments.size() != 2 || arguments[1] != code::kForQueries ||
      getsockopt(code::kWorkerSocket, SOL_SOCKET, SO_PEERCRED, &server, &size) != 0)
    return;
  try {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != server.pid) _exit(EXIT_FAILURE);
    prctl(PR_SET_NAME, "pmc-query");
    setpriority(PRIO_PROCESS, 0, std::max(kQueryNiceness, getpriority(PRIO_PROCESS, 0)));
    // It has a session of its own, and the scheduler may share CPUs out by sessions first.
    os::write_all(os::Fd(open("/proc/self/autogroup", O_WRONLY | O_CLOEXEC)).get(),
                  std::to_string(kQueryNiceness));
    // If memory runs out, it goes before the sampler does.
    os::write_all(os::Fd(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC)).get(), "1000");
    os::reuse_heap();
    std::string bytes;
    while (receive_more(code::kWorkerSocket, bytes)) {
    }
    std::string_view unread = bytes;
    Words environment = unpacked(unread);
    for (std::string& entry : environment) putenv(entry.data());
    tzset();
    os::write_all(code::kWorkerSocket, packed(answer(unpacked(unread))));
    shutdown(code::kWorkerSocket, SHUT_WR);
    _exit(EXIT_SUCCESS);
  } catch (const std::exception&) {
    _exit(EXIT_FAILURE);
  }
}

void choose_readable_code(bool only_public) {
  if (!only_public) return code::allow_large_queries();
  code::read_only_public_files();
  code::set_debuginfod_servers({});
}

}  // namespace pmc::query
