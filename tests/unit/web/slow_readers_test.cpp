// SPDX-License-Identifier: GPL-2.0-or-later
#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <atomic>

#include "unit/catch.h"
#include "web/address.h"
#include "web/http_server.h"

namespace pmc::web {
namespace {

/// Returns when the response has begun.
os::Fd ask_and_stall(std::uint16_t port) {
  os::Fd client(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int small = 4096;
  setsockopt(client.get(), SOL_SOCKET, SO_RCVBUF, &small, sizeof small);
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  REQUIRE(connect(client.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
  constexpr std::string_view kRequest = "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n";
  REQUIRE(send(client.get(), kRequest.data(), kRequest.size(), 0) == std::ssize(kRequest));
  char first = 0;
  REQUIRE(recv(client.get(), &first, 1, 0) == 1);
  return client;
}

std::size_t bytes_until_end(const os::Fd& client) {
  std::array<char, 65536> buffer{};
  std::size_t bytes = 0;
  for (ssize_t more = 0; (more = recv(client.get(), buffer.data(), buffer.size(), 0)) > 0;) bytes += more;
  return bytes;
}

TEST_CASE("a client that does not read a large response loses it to the next, who gets all of theirs") {
  constexpr std::size_t kLarge = 48U << 20U;  // More than a socket's buffers take.
  TcpListener listener = listen_at(parse_address("0"));
  const HttpServer server(std::move(listener.socket),
                          [](const Request&) { return Response{.body = std::string(kLarge, 'x')}; });
  const os::Fd slow = ask_and_stall(listener.bound.port);
  const os::Fd next = ask_and_stall(listener.bound.port);
  CHECK(bytes_until_end(next) > kLarge);
  CHECK(bytes_until_end(slow) < kLarge);
}

TEST_CASE("a large response outlasts small ones") {
  constexpr std::size_t kLarge = 48U << 20U;
  TcpListener listener = listen_at(parse_address("0"));
  std::atomic<bool> first = true;
  const HttpServer server(std::move(listener.socket), [&](const Request&) {
    return Response{.body = std::string(first.exchange(false) ? kLarge : 700, 'x')};
  });
  const os::Fd large = ask_and_stall(listener.bound.port);
  CHECK(bytes_until_end(ask_and_stall(listener.bound.port)) > 700);
  CHECK(bytes_until_end(large) > kLarge);
}

}  // namespace
}  // namespace pmc::web
