// SPDX-License-Identifier: GPL-2.0-or-later
#include "publish/endpoint.h"

#include <strings.h>
#include <sys/stat.h>

#include <algorithm>

#include "model/error.h"
#include "os/file.h"
#include "publish/profile_request.h"
#include "text/escape.h"

namespace pmc::publish {
namespace {

constexpr off_t kLongestTokenFile = 4096;
constexpr int kMostFreshProfiles = 8;
constexpr int kMostStoredProfiles = 2;
constexpr const char* kMetricsPath = "/metrics";
constexpr const char* kProfilePath = "/debug/pprof/profile";

/// One of a bounded number of things in progress.
class Slot {
 public:
  Slot(std::atomic<int>& taken, int most) : taken_(taken), granted_(++taken <= most) {}
  Slot(const Slot&) = delete;
  Slot& operator=(const Slot&) = delete;
  ~Slot() { --taken_; }
  explicit operator bool() const { return granted_; }

 private:
  std::atomic<int>& taken_;
  bool granted_;
};

/// pprof shows the body of a failure only if it has this header.
Response failure(int status, const std::string& line) {
  return {.status = status, .body = text::printable(line) + "\n", .headers = {{"X-Go-Pprof", "1"}}};
}

/// Its time does not depend on where they differ.
bool same_secret(std::string_view given, std::string_view secret) {
  volatile unsigned difference = given.size() != secret.size() ? 1 : 0;
  for (std::size_t at = 0; at < given.size(); ++at) {
    difference = difference | static_cast<unsigned char>(given[at] ^ secret[at % secret.size()]);
  }
  return difference == 0;
}

}  // namespace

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
  std::string token = bytes->substr(bytes->starts_with("\xef\xbb\xbf") ? 3 : 0);
  token.erase(token.find_last_not_of(" \t\r\n") + 1);
  token.erase(0, token.find_first_not_of(" \t\r\n"));
  if (token.empty() ||
      !std::ranges::all_of(token, [](char letter) { return letter > ' ' && letter <= '~'; })) {
    throw Error(path + " holds no token", "put one word of ASCII in it, as from: openssl rand -hex 32");
  }
  return token;
}

void Endpoint::require_token(std::string token) {
  const std::lock_guard lock(token_mutex_);
  token_ = std::move(token);
}

bool Endpoint::admits(std::string_view authorization) const {
  constexpr std::string_view kScheme = "Bearer ";
  const std::lock_guard lock(token_mutex_);
  if (token_.empty()) return true;
  return authorization.size() > kScheme.size() &&
         strncasecmp(authorization.data(), kScheme.data(), kScheme.size()) == 0 &&
         same_secret(authorization.substr(kScheme.size()), token_);
}

Response Endpoint::profile(const Request& request) {
  const ProfileRequest wanted = parse_profile_request(request.parameters);
  const Slot slot(wanted.fresh ? fresh_profiles_ : stored_profiles_,
                  wanted.fresh ? kMostFreshProfiles : kMostStoredProfiles);
  if (!slot) return failure(429, "too many profiles are being made; ask again when one is done");
  return {.body = wanted.fresh ? fresh_profile(wanted, feed, request.abandoned)
                               : stored_profile(wanted, store_dir_),
          .type = "application/octet-stream",
          .headers = {{"Content-Disposition", "attachment; filename=\"profile.pb.gz\""}}};
}

Response Endpoint::answer(const Request& request) {
  if (!admits(request.authorization)) {
    Response refusal = failure(401, "the token is missing or wrong; send it as Authorization: Bearer TOKEN");
    refusal.headers["WWW-Authenticate"] = "Bearer realm=\"pmcd\"";
    return refusal;
  }
  if (request.method != "GET" && request.method != "HEAD") {
    Response refusal = failure(405, "this endpoint is read-only; use GET");
    refusal.headers["Allow"] = "GET, HEAD";
    return refusal;
  }
  try {
    if (request.path == kMetricsPath) {
      return {.body = meter.exposition(), .type = "text/plain; version=0.0.4; charset=utf-8"};
    }
    if (request.path == kProfilePath) return profile(request);
  } catch (const UsageError& error) {
    return failure(400, error.what());
  } catch (const Error& error) {
    return failure(503, error.what());
  }
  const std::string paths =
      std::string("pmcd serves ") + kMetricsPath + " and " + kProfilePath + "?seconds=N";
  return request.path == "/" ? Response{.body = paths + "\n"}
                             : failure(404, "there is no such page; " + paths);
}

}  // namespace pmc::publish
