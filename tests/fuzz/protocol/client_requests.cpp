// SPDX-License-Identifier: GPL-2.0-or-later
// Any bytes as what a client sends to a worker. The first picks the operation, and says whether a descriptor
// goes with the request. Then come the request's length, the request, and the file's contents. One choice
// of the first byte makes all the rest the socket's bytes.
#include <poll.h>
#include <sys/mman.h>

#include "all_operations.h"
#include "base/os/file.h"
#include "code/demangle_request.h"
#include "code/identify_request.h"
#include "code/jit/parse_request.h"
#include "code/query_requests.h"
#include "code/table_requests.h"
#include "socket_pair.h"

namespace {

using namespace pmc::code;

constexpr std::array kOperations{
    IdentifyRequest::kName,    OpenLinesRequest::kName,    LocateRequest::kName, SourceFactsRequest::kName,
    MachineCodeRequest::kName, DisassembleRequest::kName,  LoadRequest::kName,   DemangleRequest::kName,
    ParseJitRequest::kName,    StoredSymbolsRequest::kName};
constexpr unsigned kWithDescriptor = 0x80;

/// A file that has shrunk ends a worker with SIGBUS, and only a client can end a call without a limit.
bool is_meant_to_kill(std::string_view operation, const Message& request, std::size_t file_size) {
  const auto load = operation == LoadRequest::kName ? decode<LoadRequest>(request, kMebibyte) : std::nullopt;
  const auto demangle =
      operation == DemangleRequest::kName ? decode<DemangleRequest>(request, kMebibyte) : std::nullopt;
  return (load && load->size > file_size) ||
         (demangle && (demangle->limit < pmc::kMillisecond || demangle->limit > pmc::kSecond));
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const pmc::symbolizer::Operations operations = pmc::symbolizer::all_operations();
  pmc::ByteCursor input(std::as_bytes(std::span(data, size)));
  const unsigned first = input.take_byte();
  const std::size_t choice = first % kWithDescriptor % (kOperations.size() + 1);
  const SocketPair sockets;
  Channel client(sockets.other.get());
  Descriptor file(pmc::os::Fd(memfd_create("file", 0)));
  if (choice == kOperations.size()) {
    sockets.send_and_close(input.take_text(input.left()));
  } else {
    Message request{std::string(input.take_text(input.take<std::uint16_t>()))};
    const std::size_t file_size = input.left();
    pmc::os::write_all(file.get(), input.take_text(file_size));
    if ((first & kWithDescriptor) != 0) request.descriptors.push_back(file);
    if (is_meant_to_kill(kOperations[choice], request, file_size)) return 0;
    client.send(MessageKind::call, encode(CallHeader{std::string(kOperations[choice]), kMebibyte}));
    client.send(MessageKind::request, request);
  }
  // The worker's first request for a file gets this one, and the others none.
  Channel worker(sockets.tested.get(), [&](short events) {
    sockets.discard_received();
    if (events == POLLIN) client.send(MessageKind::file_answer, encode(FileAnswer{std::exchange(file, {})}));
  });
  try {
    operations.serve_call(worker, [](std::size_t memory) {
      if (memory > kMebibyte) throw MessageTooLong();  // A real worker has a limit in the kernel.
    });
  } catch (const pmc::Error&) {
    // The worker would exit.
  }
  return 0;
}
