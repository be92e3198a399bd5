// SPDX-License-Identifier: GPL-2.0-or-later
#include "publish/address.h"

#include <netdb.h>
#include <sys/socket.h>

#include <array>
#include <charconv>
#include <memory>

#include "model/error.h"
#include "os/file.h"

namespace pmc::publish {
namespace {

constexpr int kListenBacklog = 128;

Address local_address(int socket) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (getsockname(socket, address, &size) != 0 ||
      getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(),
                  NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    throw Error("cannot tell where the socket listens", "try another address");
  }
  return {host.data(), static_cast<std::uint16_t>(std::stoi(port.data()))};
}

}  // namespace

std::string Address::spelled() const {
  return (host.find(':') == std::string::npos ? host : "[" + host + "]") + ":" + std::to_string(port);
}

Address parse_address(const std::string& typed) {
  const std::size_t colon = typed.rfind(':');
  Address address{colon == std::string::npos || colon == 0 ? "127.0.0.1" : typed.substr(0, colon)};
  const bool bracketed =
      address.host.size() > 2 && address.host.starts_with('[') && address.host.ends_with(']');
  if (bracketed) address.host = address.host.substr(1, address.host.size() - 2);

  const char* end = typed.data() + typed.size();
  const auto [stop, error] = std::from_chars(typed.data() + (colon + 1), end, address.port);
  if (error != std::errc() || stop != end ||
      address.host.find_first_of(bracketed ? "[]/ " : "[]/ :") != std::string::npos) {
    throw UsageError("'" + typed + "' is not an address",
                     "write a port such as 9464 for loopback, or HOST:9464, or [::1]:9464");
  }
  return address;
}

TcpListener listen_at(const Address& address) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error =
          getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found)) {
    throw Error("cannot listen at " + address.spelled() + ": " + gai_strerror(error),
                "give one of this machine's addresses");
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  int error = 0;
  for (const addrinfo* at = found; at != nullptr && error != EADDRINUSE; at = at->ai_next) {
    os::Fd fd(socket(at->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    const int yes = 1;
    if (fd && setsockopt(fd.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) == 0 &&
        bind(fd.get(), at->ai_addr, at->ai_addrlen) == 0 && listen(fd.get(), kListenBacklog) == 0) {
      const Address bound = local_address(fd.get());
      return {std::move(fd), bound, bound.host.starts_with("127.") || bound.host == "::1"};
    }
    error = errno;
  }
  throw Error("cannot listen at " + address.spelled() + ": " + os::error_text(error),
              error == EADDRNOTAVAIL ? "give one of this machine's addresses" : "choose another port");
}

}  // namespace pmc::publish
