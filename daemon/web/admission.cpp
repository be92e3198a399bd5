// SPDX-License-Identifier: GPL-2.0-or-later
#include "web/admission.h"

#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/model/error.h"
#include "base/os/file.h"
#include "web/address.h"
#include "web/peer.h"
#include "web/permissions.h"

namespace pmc::web {
namespace {

constexpr off_t kLongestTokenFile = 4096;

}  // namespace

bool same_secret(std::string_view given, std::string_view secret) {
  volatile unsigned difference = given.size() != secret.size() ? 1 : 0;
  for (std::size_t at = 0; at < given.size(); ++at) {
    difference = difference | static_cast<unsigned char>(given[at] ^ secret[at % secret.size()]);
  }
  return difference == 0;
}

// The port does not matter, and a tunnel changes it.
bool names_this_machine(std::string header, const std::string& listen_host, int connection) {
  if (header.empty() || header.starts_with(':')) return false;
  if (header.find(':') == std::string::npos || header.ends_with(']')) header += ":80";
  Address named;
  try {
    named = parse_address(header);
  } catch (const UsageError&) {
    return false;
  }
  if (named.host.ends_with('.')) named.host.pop_back();
  std::array<char, HOST_NAME_MAX + 1> machine{};
  gethostname(machine.data(), HOST_NAME_MAX);
  const std::vector<std::string> names{"localhost", machine.data(), listen_host,
                                       local_address(connection).host};
  return named.is_loopback() || std::ranges::any_of(names, [&named](const std::string& name) {
           return strcasecmp(name.c_str(), named.host.c_str()) == 0;
         });
}

std::string read_token(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) == 0 && (!S_ISREG(status.st_mode) || status.st_size > kLongestTokenFile)) {
    throw Error(path + " is no token file", "give a plain file of one line, and 4 KiB at most");
  }
  const std::optional<std::string> bytes = os::read_file(path);
  if (!bytes) {
    throw Error("cannot read the token file " + path + ": " + os::error_text(errno),
                "check its path and permissions");
  }
  if (bytes->find('\0') != std::string::npos) {
    throw Error(path + " is not ASCII text", "save it as ASCII or UTF-8, not as UTF-16");
  }
  std::string token = bytes->substr(bytes->starts_with("\xef\xbb\xbf") ? 3 : 0);
  token.erase(token.find_last_not_of(" \t\r\n") + 1);
  token.erase(0, token.find_first_not_of(" \t\r\n"));
  if (token.empty() ||
      !std::ranges::all_of(token, [](char letter) { return letter > ' ' && letter <= '~'; })) {
    throw Error(path + " holds no token",
                "put one word of ASCII in it, as from: umask 077; openssl rand -hex 32");
  }
  return token;
}

bool bears_token(std::string_view authorization, std::string_view token) {
  constexpr std::string_view kScheme = "Bearer ";
  return authorization.size() > kScheme.size() &&
         strncasecmp(authorization.data(), kScheme.data(), kScheme.size()) == 0 &&
         same_secret(authorization.substr(kScheme.size()), token);
}

std::optional<std::string> objection_to(const Request& request, const std::string& listen_host,
                                        const std::string& store_dir) {
  const std::string or_token = ", or give pmcd --token-file and send the token";
  if (request.headers.contains("host") &&
      !names_this_machine(request.header("host"), listen_host, request.socket)) {
    return "the Host header does not name this machine; ask for localhost or the address" + or_token;
  }
  // A proxy's user says nothing of its client's.
  for (const char* header : {"forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip", "via"}) {
    if (request.headers.contains(header)) return "the request came through a proxy; ask directly" + or_token;
  }
  const std::optional<uid_t> user = user_of_peer(request.socket);
  if (!user) {
    return "the request is from no known user of this machine; ask from the machine itself (its kernel "
           "needs tcp_diag)" +
           or_token;
  }
  if (!may_read(*user, store_dir + "/store.db")) {
    return "user " + std::to_string(*user) + " may not read the store; join its group" + or_token;
  }
  return std::nullopt;
}

}  // namespace pmc::web
