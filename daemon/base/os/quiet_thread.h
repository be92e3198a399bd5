// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <pthread.h>
#include <sys/resource.h>

#include <csignal>
#include <functional>
#include <thread>

#include "base/model/basics.h"

namespace pmc::os {

/// A named thread that never takes a signal, so the program can read those from a descriptor even if it
/// starts to do so later. Nor does it inherit the raised priority of a thread that drains. Throws
/// std::system_error.
inline std::thread quiet_thread(const char* name, std::function<void()> body) {
  struct SignalsBlocked : NonCopyable {
    SignalsBlocked() {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_BLOCK, &all, &before);
    }
    ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
    sigset_t before{};
  };
  const SignalsBlocked blocked;
  return std::thread([name, body = std::move(body)] {
    pthread_setname_np(pthread_self(), name);
    if (getpriority(PRIO_PROCESS, 0) < 0) setpriority(PRIO_PROCESS, 0, 0);
    body();
  });
}

}  // namespace pmc::os
