// SPDX-License-Identifier: GPL-2.0-or-later
#include "web/address.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/model/error.h"
#include "base/os/file.h"
#include "base/text/fields.h"

namespace pmc::web {
namespace {

constexpr int kListenBacklog = 128;

Address end_of(int socket, decltype(getsockname) ask) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (ask(socket, address, &size) != 0 || getnameinfo(address, size, host.data(), host.size(), port.data(),
                                                      port.size(), NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    throw Error("cannot tell a socket's address", "try again");
  }
  std::string_view number = host.data();
  // So an IPv6 socket shows an IPv4 connection.
  if (number.starts_with("::ffff:") && number.find('.') != std::string_view::npos) number.remove_prefix(7);
  return {std::string(number), static_cast<std::uint16_t>(std::stoi(port.data()))};
}

/// Of a host or an interface.
bool is_name(const std::string& name) {
  return !name.empty() && std::ranges::all_of(name, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '.' || letter == '-' || letter == '_';
  });
}

/// The resolver would also take 10.1, 0x7f000001 and 010.0.0.1, and each for another address than it seems.
bool is_host(const std::string& host, bool bracketed) {
  in6_addr whole{};
  if (host.find('\0') != std::string::npos) return false;
  if (bracketed) {
    const std::size_t zone = host.find('%');
    return inet_pton(AF_INET6, host.substr(0, zone).c_str(), &whole) == 1 &&
           (zone == std::string::npos || is_name(host.substr(zone + 1)));
  }
  if (inet_pton(AF_INET, host.c_str(), &whole) == 1) return true;
  in_addr partial{};
  return inet_aton(host.c_str(), &partial) == 0 &&
         host.find_first_not_of("0123456789.") != std::string::npos && is_name(host);
}

}  // namespace

Address local_address(int socket) {
  return end_of(socket, getsockname);
}

Address peer_address(int socket) {
  return end_of(socket, getpeername);
}

bool Address::is_loopback() const {
  in_addr number{};
  return host == "::1" || (host.starts_with("127.") && inet_pton(AF_INET, host.c_str(), &number) == 1);
}

std::string Address::spelled() const {
  return (host.find(':') == std::string::npos ? host : "[" + host + "]") + ":" + std::to_string(port);
}

Address parse_address(const std::string& typed) {
  const std::size_t colon = typed.rfind(':');
  Address address{colon == std::string::npos || colon == 0 ? "127.0.0.1" : typed.substr(0, colon)};
  const bool bracketed =
      address.host.size() > 2 && address.host.starts_with('[') && address.host.ends_with(']');
  if (bracketed) address.host = address.host.substr(1, address.host.size() - 2);

  const auto port = text::as_number<std::uint16_t>(typed.substr(colon + 1));
  if (!port || !is_host(address.host, bracketed)) {
    throw UsageError("'" + typed + "' is not an address",
                     "write a port such as 9464 for loopback, or HOST:9464, or [::1]:9464");
  }
  return {address.host, *port};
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
      return {std::move(fd), bound};
    }
    error = errno;
  }
  throw Error("cannot listen at " + address.spelled() + ": " + os::error_text(error),
              error == EADDRNOTAVAIL ? "give one of this machine's addresses" : "choose another port");
}

}  // namespace pmc::web
