// SPDX-License-Identifier: GPL-2.0-or-later
// The operations that a worker offers, and how it serves them.
#pragma once

#include <functional>
#include <map>

#include "code/worker/channel.h"

namespace pmc::symbolizer {

class Operations {
 public:
  /// A handler that throws Error refuses the call with that text.
  template <code::WorkerRequest Request>
  void add(typename Request::Reply (*handler)(const Request&)) {
    handlers_[std::string(Request::kName)] = [handler](code::Message message, std::size_t memory) {
      const std::optional<Request> request = code::decode<Request>(message, memory);
      if (!request) throw code::BadMessage();
      message = {};
      return code::encode(handler(*request));
    };
  }

  /// Serves one call, and throws the channel's errors. `limit_memory` is told the call's limit first.
  void serve_call(code::Channel& channel, const std::function<void(std::size_t)>& limit_memory) const;

 private:
  std::map<std::string, std::function<code::Message(code::Message, std::size_t)>> handlers_;
};

bool serving_call();

/// For a handler: has the client open a file. Outside a call the answer is empty.
code::FileAnswer ask_client(const code::FileRequest& request);

/// For a handler that leaves the process in a bad state: has the client end it after the reply.
void end_after_reply();

}  // namespace pmc::symbolizer
