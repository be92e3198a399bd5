// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/worker/conversation.h"

#include <fmt/core.h>
#include <poll.h>

#include <csignal>

#include "base/os/clock.h"
#include "base/text/escape.h"
#include "base/text/quantity.h"

namespace pmc::code {
namespace {

using Cause = WorkerError::Cause;

constexpr Nanos kCheckInterval = 20 * kMillisecond;
/// A worker's own limit on its data comes first. This is for one that has lifted it, and covers what the
/// program needs before any call.
constexpr std::size_t kMemorySlack = (kSanitized ? 512 : 8) * kMebibyte;
/// Sanitizers slow a worker down as much as this.
constexpr Nanos kCpuFactor = kSanitized ? 10 : 1;
constexpr std::size_t kLongestRefusal = 1024;
/// A large program has a file of split DWARF for each source file.
constexpr std::size_t kMostFileRequests = 100'000;

constexpr const char* kSmallerFile = "use a smaller or an undamaged file";

}  // namespace

WorkerError malformed_answer() {
  return {Cause::crashed, "the symbolizer gave a malformed answer about it; check the file for damage"};
}

WorkerError past_deadline() {
  return {Cause::cancelled, "there was no time to read it yet; ask again later"};
}

Channel::Received exchange_call(Channel& channel, std::string_view operation, const Message& request,
                                const Limits& limits, const OpenFile& open) {
  channel.send(MessageKind::call, encode(CallHeader{std::string(operation), limits.memory}));
  channel.send(MessageKind::request, request);
  for (std::size_t asked = 0; asked <= kMostFileRequests; ++asked) {
    auto [kind, message] = channel.receive(std::max(limits.reply, kLongestNote));
    if (kind == MessageKind::reply || kind == MessageKind::last_reply) {
      if (message.bytes.size() > limits.reply) throw MessageTooLong();
      return {kind, std::move(message)};
    }
    if (message.bytes.size() > kLongestNote) break;
    if (kind == MessageKind::refusal) {
      const auto text = decode<std::string>(message, 0);
      if (!text) break;
      throw WorkerError(Cause::refused, text->substr(0, kLongestRefusal));
    }
    const auto wanted = decode<FileRequest>(message, 0);
    if (kind != MessageKind::file_request || !wanted) break;
    channel.send(MessageKind::file_answer, encode(open(*wanted)));
  }
  throw BadMessage();
}

Conversation::Conversation(const WorkerProcess& worker, const Limits& limits, Nanos deadline)
    : worker_(worker),
      limits_(limits),
      deadline_(deadline),
      channel_(worker.socket(), [this](short events) { wait(events); }),
      cpu_at_start_(worker.cpu_time()),
      cpu_at_check_(cpu_at_start_),
      next_check_(os::monotonic_now() + kCheckInterval) {}

Hello Conversation::greet(const std::string& program) {
  Hello hello;
  try {
    hello = channel_.expect<Hello>(MessageKind::hello);
  } catch (const Error&) {
    if (os::monotonic_now() >= deadline_) throw past_deadline();
    throw WorkerError(Cause::unavailable,
                      program + " did not start up; run it by hand to see why, or install pmcsample again");
  }
  if (hello.version == protocol_version()) return hello;
  throw WorkerError(
      Cause::unavailable,
      fmt::format("{} is of version {}, and {} of {}; restart {} if it was upgraded, or else "
                  "install pmcsample again",
                  program, text::printable(hello.version.substr(0, 32)), program_invocation_short_name,
                  protocol_version(), program_invocation_short_name));
}

Channel::Received Conversation::call(std::string_view operation, const Message& request,
                                     const OpenFile& open) try {
  return exchange_call(channel_, operation, request, limits_, [&](const FileRequest& wanted) {
    check_limits();
    return open(wanted);
  });
} catch (const ChannelClosed&) {
  throw explain_death();
} catch (const MessageTooLong&) {
  throw WorkerError(Cause::memory, fmt::format("the symbolizer's answer about it was longer than {} KiB; {}",
                                               limits_.reply / 1024, kSmallerFile));
} catch (const BadMessage&) {
  throw malformed_answer();
}

void Conversation::wait(short events) {
  pollfd socket{worker_.socket(), events};
  const Nanos left = std::max<Nanos>(next_check_ - os::monotonic_now(), 0);
  poll(&socket, 1, static_cast<int>(left / kMillisecond) + 1);
  check_limits();
}

// Blocked time is counted in checks and not by the clock, so time in which we were stopped does not count.
void Conversation::check_limits() {
  const Nanos now = os::monotonic_now();
  if (now >= deadline_) throw past_deadline();
  if (now < next_check_) return;
  next_check_ = now + kCheckInterval;
  const Nanos cpu = worker_.cpu_time();
  if (cpu - cpu_at_start_ > kCpuFactor * limits_.cpu) {
    throw WorkerError(Cause::cpu, fmt::format("the symbolizer was killed after {} of CPU time on it; {}",
                                              text::format_duration(limits_.cpu), kSmallerFile));
  }
  if (worker_.private_memory() > limits_.memory + kMemorySlack) throw out_of_memory();
  const Nanos ran = cpu - std::exchange(cpu_at_check_, cpu);
  if (!worker_.runnable().value_or(ran > 0)) blocked_ += kCheckInterval - std::min(ran, kCheckInterval);
  if (blocked_ > limits_.blocked) {
    throw WorkerError(Cause::blocked,
                      fmt::format("the symbolizer was killed after waiting {} for it; check its filesystem",
                                  text::format_duration(limits_.blocked)));
  }
}

WorkerError Conversation::explain_death() const {
  // Its socket closes just before it ends.
  const auto end = worker_.end(5 * kCheckInterval);
  if (end && end->status == kOutOfMemoryStatus) return out_of_memory();
  if (end && end->signal == SIGKILL)
    return {Cause::unavailable,
            "something killed the symbolizer; check whether the machine is out of memory"};
  return {Cause::crashed,
          "the symbolizer crashed on it; check the file for damage, or whether it was rewritten"};
}

WorkerError Conversation::out_of_memory() const {
  return {Cause::memory, fmt::format("the symbolizer was killed at {} MiB of memory for it; {}",
                                     limits_.memory / kMebibyte, kSmallerFile)};
}

}  // namespace pmc::code
