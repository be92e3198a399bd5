// SPDX-License-Identifier: GPL-2.0-or-later
// The client's side of the protocol, with one worker and within limits.
#pragma once

#include <functional>

#include "code/worker/channel.h"
#include "code/worker/worker_error.h"
#include "code/worker/worker_process.h"

namespace pmc::code {

using OpenFile = std::function<FileAnswer(const FileRequest&)>;

/// Sends a call, serves the worker's requests for files, and returns its reply. It throws the channel's
/// errors, and WorkerError for a refusal.
Channel::Received exchange_call(Channel& channel, std::string_view operation, const Message& request,
                                const Limits& limits, const OpenFile& open);

WorkerError malformed_answer();
WorkerError past_deadline();

/// Its members throw WorkerError. After any but a refusal, the worker must be killed.
class Conversation : NonCopyable {
 public:
  Conversation(const WorkerProcess& worker, const Limits& limits, Nanos deadline);

  /// Waits until a new worker has confined itself.
  Hello greet(const std::string& program);
  Channel::Received call(std::string_view operation, const Message& request, const OpenFile& open);

 private:
  void wait(short events);
  void check_limits();
  [[nodiscard]] WorkerError explain_death() const;
  [[nodiscard]] WorkerError out_of_memory() const;

  const WorkerProcess& worker_;
  const Limits limits_;
  const Nanos deadline_;
  Channel channel_;
  const Nanos cpu_at_start_;
  Nanos cpu_at_check_;
  Nanos next_check_;
  Nanos blocked_ = 0;
};

}  // namespace pmc::code
