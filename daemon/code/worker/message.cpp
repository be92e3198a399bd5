// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/worker/message.h"

#include <fcntl.h>

namespace pmc::code {

os::Fd Descriptor::duplicate() const {
  return os::Fd(fcntl(fd_, F_DUPFD_CLOEXEC, 0));
}

}  // namespace pmc::code
