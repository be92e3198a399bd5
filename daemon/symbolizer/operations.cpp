// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/operations.h"

#include <cerrno>

#include "symbolizer/library_paths.h"

namespace pmc::symbolizer {
namespace {

using code::MessageKind;

/// The channel of the call that is being served. A worker has one thread.
code::Channel* current_channel = nullptr;

bool last_call = false;

struct CallScope : NonCopyable {
  explicit CallScope(code::Channel& channel) { current_channel = &channel; }
  ~CallScope() { current_channel = nullptr; }
};

}  // namespace

void Operations::serve_call(code::Channel& channel,
                            const std::function<void(std::size_t)>& limit_memory) const {
  const auto header = channel.expect<code::CallHeader>(MessageKind::call);
  limit_memory(header.memory);
  auto [kind, request] = channel.receive(header.memory);
  if (kind != MessageKind::request) throw code::BadMessage();
  code::Message reply;
  try {
    const auto handler = handlers_.find(header.operation);
    if (handler == handlers_.end())
      throw Error("the symbolizer is of another build", "restart the program, or install pmcsample again");
    const CallScope scope(channel);
    errno = 0;
    reply = handler->second(std::move(request), header.memory);
  } catch (const code::ChannelClosed&) {
    throw;
  } catch (const code::BadMessage&) {
    throw;
  } catch (const Error& error) {
    // C libraries report a failed allocation like any damage.
    if (errno == ENOMEM) throw std::bad_alloc();
    channel.send(MessageKind::refusal,
                 code::encode(std::string(error.what()).substr(0, code::kLongestNote / 2)));
    return;
  }
  channel.send(last_call ? MessageKind::last_reply : MessageKind::reply, reply);
}

void end_after_reply() {
  last_call = true;
}

bool serving_call() {
  return current_channel != nullptr;
}

code::FileAnswer ask_client(const code::FileRequest& request) {
  if (current_channel == nullptr || request.build_id.size() + request.name.size() > code::kLongestNote / 2)
    return {};
  current_channel->send(MessageKind::file_request, code::encode(request));
  auto answer = current_channel->expect<code::FileAnswer>(MessageKind::file_answer);
  remember_path(answer);
  return answer;
}

}  // namespace pmc::symbolizer
