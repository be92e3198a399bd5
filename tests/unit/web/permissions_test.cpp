// SPDX-License-Identifier: GPL-2.0-or-later
#include "web/permissions.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <pwd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include <filesystem>
#include <fstream>
#include <random>

#include "unit/catch.h"
#include "web/address.h"
#include "web/peer.h"

namespace pmc::web {
namespace {

bool kernel_lets_read(const passwd& user, const std::string& path) {
  const pid_t child = fork();
  if (child == 0) {
    if (initgroups(user.pw_name, user.pw_gid) != 0 || setgid(user.pw_gid) != 0 || setuid(user.pw_uid) != 0) {
      _exit(2);
    }
    _exit(open(path.c_str(), O_RDONLY) >= 0 ? 0 : 1);
  }
  int status = 0;
  waitpid(child, &status, 0);
  REQUIRE(WEXITSTATUS(status) < 2);
  return status == 0;
}

/// Gives it any owner, group and mode, and often an ACL.
void scramble(const std::string& path, const passwd& user, std::minstd_rand& random) {
  const auto rights = [&random] { return static_cast<std::uint16_t>(random() % 2 == 0 ? 5 : random() % 8); };
  const auto perhaps = [&random](std::uint32_t id) { return random() % 3 == 0 ? id : 4321; };
  REQUIRE(chown(path.c_str(), perhaps(user.pw_uid), perhaps(user.pw_gid)) == 0);
  removexattr(path.c_str(), "system.posix_acl_access");
  REQUIRE(chmod(path.c_str(), static_cast<mode_t>(rights() << 6U | rights() << 3U | rights())) == 0);
  if (random() % 3 == 0) return;
  const struct {
    posix_acl_xattr_header header;
    std::array<posix_acl_xattr_entry, 6> entries;
  } acl{{POSIX_ACL_XATTR_VERSION},
        {{{ACL_USER_OBJ, rights()},
          {ACL_USER, rights(), perhaps(user.pw_uid)},
          {ACL_GROUP_OBJ, rights()},
          {ACL_GROUP, rights(), perhaps(user.pw_gid)},
          {ACL_MASK, rights()},
          {ACL_OTHER, rights()}}}};
  REQUIRE(
      (setxattr(path.c_str(), "system.posix_acl_access", &acl, sizeof acl, 0) == 0 || errno == EOPNOTSUPP));
}

TEST_CASE("may_read agrees with the kernel") {
  if (geteuid() != 0) {
    WARN("needs root");
    return;
  }
  const passwd user = *getpwnam("nobody");
  std::string folder = "/tmp/permissions-XXXXXX";
  REQUIRE(mkdtemp(folder.data()) != nullptr);
  const std::string file = folder + "/file";
  std::ofstream(file) << "text";
  std::minstd_rand random(5);
  int allowed = 0;
  for (int round = 0; round < 300; ++round) {
    scramble(folder, user, random);
    scramble(file, user, random);
    const bool expected = kernel_lets_read(user, file);
    CHECK(may_read(user.pw_uid, file) == expected);
    allowed += expected ? 1 : 0;
  }
  CHECK((allowed > 50 && allowed < 250));
  std::filesystem::remove_all(folder);
}

TEST_CASE("a peer that has closed its socket is nobody, not root") {
  const TcpListener listener = listen_at({"127.0.0.1", 0});
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  REQUIRE(getsockname(listener.socket.get(), address, &size) == 0);
  os::Fd client(socket(AF_INET, SOCK_STREAM, 0));
  REQUIRE(fcntl(listener.socket.get(), F_SETFL, 0) == 0);
  REQUIRE(connect(client.get(), address, size) == 0);
  const os::Fd served(accept(listener.socket.get(), nullptr, nullptr));
  CHECK(user_of_peer(served.get()) == geteuid());
  client.reset();
  CHECK_FALSE(user_of_peer(served.get()).has_value());
}

}  // namespace
}  // namespace pmc::web
