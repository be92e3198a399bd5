// SPDX-License-Identifier: GPL-2.0-or-later
#include "web/peer.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cstring>

#include "base/os/fd.h"

namespace pmc::web {
namespace {

union SocketAddress {
  sockaddr any;
  sockaddr_in v4;
  sockaddr_in6 v6;
};

void copy_address(const SocketAddress& from, void* address, __be16& port) {
  if (from.any.sa_family == AF_INET) {
    std::memcpy(address, &from.v4.sin_addr, sizeof from.v4.sin_addr);
    port = from.v4.sin_port;
  } else {
    std::memcpy(address, &from.v6.sin6_addr, sizeof from.v6.sin6_addr);
    port = from.v6.sin6_port;
  }
}

}  // namespace

std::optional<uid_t> user_of_peer(int connection) {
  SocketAddress ours{};
  SocketAddress theirs{};
  socklen_t our_size = sizeof ours;
  socklen_t their_size = sizeof theirs;
  if (getsockname(connection, &ours.any, &our_size) != 0 ||
      getpeername(connection, &theirs.any, &their_size) != 0) {
    return std::nullopt;
  }
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } question{{.nlmsg_len = sizeof question, .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
             {.sdiag_family = static_cast<__u8>(theirs.any.sa_family), .sdiag_protocol = IPPROTO_TCP}};
  inet_diag_sockid& wanted = question.body.id;
  copy_address(theirs, &wanted.idiag_src, wanted.idiag_sport);
  copy_address(ours, &wanted.idiag_dst, wanted.idiag_dport);
  wanted.idiag_if = theirs.any.sa_family == AF_INET6 ? theirs.v6.sin6_scope_id : 0;
  wanted.idiag_cookie[0] = wanted.idiag_cookie[1] = INET_DIAG_NOCOOKIE;

  struct {
    nlmsghdr header;
    inet_diag_msg body;
  } answer{};
  // The kernel answers within send(). What does not fit, the socket's attributes, is cut off.
  const os::Fd kernel(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  if (!kernel || send(kernel.get(), &question, sizeof question, 0) < 0 ||
      recv(kernel.get(), &answer, sizeof answer, MSG_DONTWAIT) != sizeof answer ||
      answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY) {
    return std::nullopt;
  }
  // Where there is no such connection, the kernel offers whoever listens at the peer's port. And a
  // socket that has been closed has no inode, and shows as root's.
  const inet_diag_msg& found = answer.body;
  const bool connected = found.idiag_state == TCP_ESTABLISHED || found.idiag_state == TCP_FIN_WAIT1 ||
                         found.idiag_state == TCP_FIN_WAIT2;
  if (!connected || found.idiag_inode == 0) return std::nullopt;
  return found.idiag_uid;
}

}  // namespace pmc::web
