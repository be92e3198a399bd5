// SPDX-License-Identifier: GPL-2.0-or-later
#include "web/permissions.h"

#include <endian.h>
#include <grp.h>
#include <linux/limits.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <vector>

namespace pmc::web {
namespace {

constexpr const char* kAccessAcl = "system.posix_acl_access";
constexpr const char* kDefaultAcl = "system.posix_acl_default";
constexpr std::size_t kLongestUserRecord = 64U << 10U;

struct AclEntry {
  unsigned tag = 0;
  unsigned rights = 0;
  std::uint32_t id = 0;
};
using Acl = std::vector<AclEntry>;

/// Empty if it has none, and absent if that cannot be told.
std::optional<Acl> read_acl(const std::string& path, const char* which) {
  std::string bytes(XATTR_SIZE_MAX, '\0');
  const ssize_t size = getxattr(path.c_str(), which, bytes.data(), bytes.size());
  if (size < 0) return errno == ENODATA || errno == EOPNOTSUPP ? std::optional(Acl()) : std::nullopt;
  Acl acl;
  posix_acl_xattr_entry entry{};
  for (std::size_t at = sizeof(posix_acl_xattr_header); at + sizeof entry <= static_cast<std::size_t>(size);
       at += sizeof entry) {
    std::memcpy(&entry, &bytes[at], sizeof entry);
    acl.push_back({le16toh(entry.e_tag), le16toh(entry.e_perm), le32toh(entry.e_id)});
  }
  return acl;
}

std::vector<gid_t> groups_of(uid_t user) {
  std::string strings(kLongestUserRecord, '\0');
  passwd record{};
  passwd* found = nullptr;
  getpwuid_r(user, &record, strings.data(), strings.size(), &found);
  if (found == nullptr) return {};
  std::vector<gid_t> groups(NGROUPS_MAX);
  int count = NGROUPS_MAX;
  if (getgrouplist(record.pw_name, record.pw_gid, groups.data(), &count) < 0) return {};
  groups.resize(static_cast<std::size_t>(count));
  return groups;
}

/// The algorithm of acl(5). Where there is an ACL, the mode's bits for the group are its mask, and
/// Linux heeds it only if that is not empty.
bool permits(const std::string& path, unsigned right, uid_t user, const std::vector<gid_t>& groups) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return false;
  if (status.st_uid == user) return (status.st_mode >> 6U & right) != 0;
  const unsigned mask = status.st_mode >> 3U & 7U;
  std::optional<Acl> acl = mask == 0 ? Acl() : read_acl(path, kAccessAcl);
  if (!acl) return false;
  if (acl->empty()) acl->push_back({ACL_GROUP_OBJ, mask});

  std::optional<unsigned> of_groups;
  for (const AclEntry& entry : *acl) {
    if (entry.tag == ACL_USER && entry.id == user) return (entry.rights & mask & right) != 0;
    if (entry.tag != ACL_GROUP && entry.tag != ACL_GROUP_OBJ) continue;
    if (std::ranges::count(groups, entry.tag == ACL_GROUP ? entry.id : status.st_gid) > 0) {
      of_groups = of_groups.value_or(0) | (entry.rights & mask);
    }
  }
  return (of_groups.value_or(status.st_mode) & right) != 0;
}

}  // namespace

bool may_read(uid_t user, const std::string& path) {
  if (user == 0) return true;
  std::error_code error;
  std::filesystem::path place = std::filesystem::canonical(path, error);
  const std::vector<gid_t> groups = groups_of(user);
  if (error || !permits(place, ACL_READ, user, groups)) return false;
  while (place.has_relative_path()) {
    place = place.parent_path();
    if (!permits(place, ACL_EXECUTE, user, groups)) return false;
  }
  return true;
}

std::optional<uid_t> find_user(const std::string& name) {
  std::string strings(kLongestUserRecord, '\0');
  passwd record{};
  passwd* found = nullptr;
  getpwnam_r(name.c_str(), &record, strings.data(), strings.size(), &found);
  return found == nullptr ? std::nullopt : std::optional(record.pw_uid);
}

Readers inherited_readers(const std::string& folder) {
  Readers readers;
  for (const AclEntry& entry : read_acl(folder, kDefaultAcl).value_or(Acl())) {
    if ((entry.rights & ACL_READ) == 0) continue;
    if (entry.tag == ACL_USER) readers.users.insert(entry.id);
    if (entry.tag == ACL_GROUP) readers.groups.insert(entry.id);
  }
  return readers;
}

bool grant_reading(int file, const Readers& readers) {
  const posix_acl_xattr_header header{htole32(POSIX_ACL_XATTR_VERSION)};
  std::string bytes(reinterpret_cast<const char*>(&header), sizeof header);
  const auto add = [&bytes](std::uint16_t tag, std::uint16_t rights, std::uint32_t id = UINT32_MAX) {
    const posix_acl_xattr_entry entry{htole16(tag), htole16(rights), htole32(id)};
    bytes.append(reinterpret_cast<const char*>(&entry), sizeof entry);
  };
  // The kernel insists on this order.
  add(ACL_USER_OBJ, ACL_READ | ACL_WRITE);
  for (const uid_t user : readers.users) add(ACL_USER, ACL_READ, user);
  add(ACL_GROUP_OBJ, ACL_READ);
  for (const gid_t group : readers.groups) add(ACL_GROUP, ACL_READ, group);
  add(ACL_MASK, ACL_READ);
  add(ACL_OTHER, 0);
  return fsetxattr(file, kAccessAcl, bytes.data(), bytes.size(), 0) == 0;
}

}  // namespace pmc::web
