// SPDX-License-Identifier: GPL-2.0-or-later
// Who may read a file: its mode and its POSIX access control list.
#pragma once

#include <sys/types.h>

#include <optional>
#include <set>
#include <string>

namespace pmc::web {

inline constexpr uid_t kNobody = 65534;

/// Whether the user, with the groups that the user database gives them, could open the file for
/// reading. The kernel cannot be asked, since that takes the right to become any user.
bool may_read(uid_t user, const std::string& path);

/// The user of that name.
std::optional<uid_t> find_user(const std::string& name);

struct Readers {
  std::set<uid_t> users;
  std::set<gid_t> groups;

  [[nodiscard]] bool empty() const { return users.empty() && groups.empty(); }
};

/// Those whom the folder's default ACL names as readers of new files.
Readers inherited_readers(const std::string& folder);

/// Lets only these read the file, beside its owner and its group. Returns false with errno set.
bool grant_reading(int file, const Readers& readers);

}  // namespace pmc::web
