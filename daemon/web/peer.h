// SPDX-License-Identifier: GPL-2.0-or-later
// Who is at the other end of a TCP connection.
#pragma once

#include <sys/types.h>

#include <optional>

namespace pmc::web {

/// The user who made the socket at the other end. None if that is on another machine or in another
/// network namespace, has been closed, or the kernel lacks sock_diag for TCP.
std::optional<uid_t> user_of_peer(int connection);

}  // namespace pmc::web
