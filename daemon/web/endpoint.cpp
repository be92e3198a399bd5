// SPDX-License-Identifier: GPL-2.0-or-later
#include "web/endpoint.h"

#include "base/model/error.h"
#include "base/os/heap.h"
#include "base/text/escape.h"
#include "present/format.h"
#include "store/local/spool.h"
#include "web/address.h"
#include "web/admission.h"
#include "web/compression.h"
#include "web/profile_request.h"

namespace pmc::web {
namespace {

constexpr int kMostFreshProfiles = 8;
constexpr int kMostStoredProfiles = 6;
constexpr auto kGlanceAtClient = std::chrono::milliseconds(100);
constexpr const char* kMetricsPath = "/metrics";
constexpr const char* kProfilePath = "/debug/pprof/profile";

/// One of a bounded number of things in progress.
class Slot : NonCopyable {
 public:
  Slot(std::atomic<int>& taken, int most) : taken_(taken), granted_(++taken <= most) {}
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

/// Tells scrapers apart, as far as their requests do.
std::string scraper_of(const Request& request) {
  std::string scraper = peer_address(request.socket).host;
  for (const char* name :
       {"host", "user-agent", "accept", "x-prometheus-scrape-timeout-seconds", "x-forwarded-for"}) {
    scraper.append("\n").append(request.header(name));
  }
  for (const auto& [name, value] : request.parameters) {
    scraper.append("\n").append(name).append("=").append(value);
  }
  return scraper;
}

}  // namespace

void Endpoint::admit(Admission admission) {
  const std::lock_guard lock(admission_mutex_);
  admission_ = std::move(admission);
}

std::optional<Response> Endpoint::refusal_of(const Request& request) const {
  std::unique_lock lock(admission_mutex_);
  const Admission admission = admission_;
  lock.unlock();
  const auto refuse = request.path.starts_with("/api/") ? Site::refusal : failure;
  if (!admission.token.empty()) {
    if (bears_token(request.header("authorization"), admission.token)) return std::nullopt;
    Response refusal = refuse(401, "the token is missing or wrong; send it as Authorization: Bearer TOKEN");
    // A browser cannot send a token for a page. So it gets the page, which holds no data and asks for the
    // token.
    if (request.path == "/" && request.header("accept").find("text/html") != std::string::npos) {
      refusal = Site::page(request);
      refusal.status = 401;
    }
    refusal.headers["WWW-Authenticate"] = "Bearer realm=\"pmcd\"";
    return refusal;
  }
  if (request.path == kMetricsPath) return std::nullopt;
  const auto objection = objection_to(request, admission.listen_host, store_dir_);
  return objection ? std::optional(refuse(403, *objection)) : std::nullopt;
}

Response Endpoint::metrics(const Request& request) {
  const std::lock_guard one_at_a_time(making_metrics_);
  // HEAD shows its sender nothing, so it must not count as their scrape.
  Response response{
      .body = request.method == "HEAD" ? registry.totals() : registry.scrape(scraper_of(request)),
      .type = "text/plain; version=0.0.4; charset=utf-8"};
  compress_for(request, response);
  return response;
}

Response Endpoint::profile(const Request& request) {
  const ProfileRequest wanted = parse_profile_request(request.parameters);
  const Slot slot(wanted.fresh ? fresh_profiles_ : stored_profiles_,
                  wanted.fresh ? kMostFreshProfiles : kMostStoredProfiles);
  if (!slot) return failure(429, "too many profiles are being made; ask again when one is done");
  std::optional<store::Spool> spool;
  if (wanted.fresh) {
    spool.emplace();
    capture_(*wanted.fresh, request.abandoned, [&](std::string_view packed) {
      spool->add(packed);
      // What is stored now does not delay the answer.
      if (const std::unique_lock turn(making_profile_, std::try_to_lock); turn) spool->store_added();
      return !spool->full();
    });
  }
  std::unique_lock turn(making_profile_, std::defer_lock);
  while (!turn.try_lock_until(std::chrono::system_clock::now() + kGlanceAtClient)) {
    if (request.abandoned()) throw Error("the request was abandoned", "ask again");
  }
  std::string body =
      pprof_profile(wanted, store_dir_, spool ? spool->finish() : nullptr, profile_bytes_, request.abandoned);
  os::trim_heap();
  return {.body = std::move(body),
          .type = std::string(present::format_named("pprof").media_type),
          .headers = {{"Content-Disposition", "attachment; filename=\"profile.pb.gz\""}}};
}

Response Endpoint::answer(const Request& request) {
  if (std::optional<Response> refusal = refusal_of(request)) return *std::move(refusal);
  if (request.method != "GET" && request.method != "HEAD") {
    Response refusal = failure(405, "this endpoint is read-only; use GET");
    refusal.headers["Allow"] = "GET, HEAD";
    return refusal;
  }
  if (Site::has(request.path)) return site.answer(request, request.path);
  try {
    if (request.path == kMetricsPath) return metrics(request);
    if (request.path == kProfilePath) return profile(request);
  } catch (const UsageError& error) {
    return failure(400, error.what());
  } catch (const Error& error) {
    return failure(503, error.what());
  }
  return failure(404, std::string("there is no such page; pmcd serves /, /api/, ") + kMetricsPath + " and " +
                          kProfilePath + "?seconds=N");
}

}  // namespace pmc::web
