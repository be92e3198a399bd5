// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/markers/delivery.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

namespace pmc::markers {
namespace {

/// Answers count against our socket's buffer until they are read, which their receivers may never do.
bool is_half_full(int socket) {
  int used = 0;
  int room = 0;
  socklen_t size = sizeof room;
  return ioctl(socket, SIOCOUTQ, &used) == 0 &&
         getsockopt(socket, SOL_SOCKET, SO_SNDBUF, &room, &size) == 0 && used > room / 2;
}

}  // namespace

void Waiter::answer(Answer answer) {
  // Only to a name of the kind that the kernel makes up, so that nobody can aim us at a service.
  constexpr socklen_t kAutomaticNameSize = sizeof(sa_family_t) + 6;
  if (socket_ && address_size_ == kAutomaticNameSize && address_.sun_path[0] == '\0' &&
      (trusted_ || !is_half_full(socket_->get()))) {
    sendto(socket_->get(), &answer, 1, MSG_DONTWAIT | MSG_NOSIGNAL,
           reinterpret_cast<const sockaddr*>(&address_), kAutomaticNameSize);
  }
  if (answer != Answer::pending) socket_.reset();
}

}  // namespace pmc::markers
