// SPDX-License-Identifier: GPL-2.0-or-later
// Any bytes as what a worker sends to its client. The first picks the request.
#include "code/demangle_request.h"
#include "code/identify_request.h"
#include "code/jit/parse_request.h"
#include "code/query_requests.h"
#include "code/runtimes/requests.h"
#include "code/table_requests.h"
#include "code/worker/conversation.h"
#include "socket_pair.h"

namespace {

using namespace pmc::code;

template <typename Request>
void ask(Channel& channel, const Request& request) {
  const Limits limits{.reply = SocketPair::kMostSent};
  const Message message =
      exchange_call(channel, Request::kName, encode(request), limits, [](const FileRequest&) {
        return FileAnswer();
      }).message;
  const auto reply = decode<typename Request::Reply>(message, limits.reply);
  if (!reply) return;
  if (encode(*reply).bytes.size() != message.bytes.size()) std::abort();
  std::ignore = request.accepts(*reply);
}

void converse(Channel& channel, unsigned choice) {
  channel.expect<Hello>(MessageKind::hello);
  switch (choice % 12) {
    case 0:
      return ask(channel, IdentifyRequest());
    case 1:
      return ask(channel, OpenLinesRequest());
    case 2:
      return ask(channel, LocateRequest{{}, {1}});
    case 3:
      return ask(channel, SourceFactsRequest());
    case 4:
      return ask(channel, MachineCodeRequest{{}, 0, 4, 2});
    case 5:
      return ask(channel, DisassembleRequest{{.bytes = "abcde"}, {0, 2}});
    case 6:
      return ask(channel, LoadRequest());
    case 7:
      return ask(channel, DemangleRequest{{"_Z1fv"}});
    case 9:
      return ask(channel, RecogniseRequest());
    case 10:
      return ask(channel, AttachRequest());
    case 11:
      return ask(channel, RuntimeNamesRequest{.questions = {{}, {}}});
    default:
      return ask(channel, ParseJitRequest{{}, {.size = 100}});
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  pmc::ByteCursor input(std::as_bytes(std::span(data, size)));
  const unsigned choice = input.take_byte();
  const SocketPair sockets;
  sockets.send_and_close(input.take_text(input.left()));
  Channel channel(sockets.tested.get(), [&](short) { sockets.discard_received(); });
  try {
    converse(channel, choice);
  } catch (const pmc::Error&) {
    // The client would kill the worker.
  }
  return 0;
}
