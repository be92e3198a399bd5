// SPDX-License-Identifier: GPL-2.0-or-later
#include "markers/delivery.h"

#include <sys/socket.h>

namespace pmc::markers {

void Waiter::answer(Answer answer) {
  // Only to a name of the kind that the kernel makes up, so that nobody can aim us at a service.
  constexpr socklen_t kAutomaticNameSize = sizeof(sa_family_t) + 6;
  if (socket_ && address_size_ == kAutomaticNameSize && address_.sun_path[0] == '\0') {
    sendto(socket_->get(), &answer, 1, MSG_DONTWAIT | MSG_NOSIGNAL,
           reinterpret_cast<const sockaddr*>(&address_), kAutomaticNameSize);
  }
  if (answer != Answer::pending) socket_.reset();
}

}  // namespace pmc::markers
