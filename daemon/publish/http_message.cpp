// SPDX-License-Identifier: GPL-2.0-or-later
#include "publish/http_message.h"

#include <httplib.h>

namespace pmc::publish {
namespace {

/// The library's own sockets are left unused, since they bound neither the size of a request's
/// head nor the time that a client may take over it.
class MessageServer : public httplib::Server {
 public:
  std::string answer(const std::string& head) {
    httplib::detail::BufferStream stream;
    stream.write(head.data(), head.size());
    bool closed = false;
    process_request(stream, true, closed, [](httplib::Request& request) {
      // Ranges could multiply a response, and Brotli is slow.
      request.ranges.clear();
      const bool gzip = request.get_header_value("Accept-Encoding").find("gzip") != std::string::npos;
      request.headers.erase("Accept-Encoding");
      request.headers.erase("Expect");
      if (gzip) request.set_header("Accept-Encoding", "gzip");
    });
    return stream.get_buffer().substr(head.size());
  }
};

}  // namespace

std::string answer_message(const std::string& head, const Handler& handler) {
  MessageServer server;
  server.set_pre_routing_handler([&handler](const httplib::Request& request, httplib::Response& response) {
    const Response made =
        handler({request.method, request.path, request.params, request.get_header_value("Authorization")});
    response.status = made.status;
    for (const auto& [name, value] : made.headers) response.set_header(name, value);
    response.set_content(made.body, made.type);
    return httplib::Server::HandlerResponse::Handled;
  });
  return server.answer(head);
}

}  // namespace pmc::publish
