// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/os/privileges.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

namespace pmc::os {

// These are bare system calls, since the C library would wait for threads that a fork has left behind.
// A root that can become no other user, as in a user namespace, still gives up its capabilities.
bool give_up_root() {
  constexpr uid_t kUnprivilegedId = 65534;
  if (syscall(SYS_setgroups, 0, nullptr) == 0)
    syscall(SYS_setresgid, kUnprivilegedId, kUnprivilegedId, kUnprivilegedId);
  if (syscall(SYS_setresuid, kUnprivilegedId, kUnprivilegedId, kUnprivilegedId) != 0 && errno == EAGAIN)
    return false;
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> none{};
  return syscall(SYS_capset, &header, none.data()) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_DUMPABLE, 0) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0;
}

}  // namespace pmc::os
