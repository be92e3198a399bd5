// SPDX-License-Identifier: GPL-2.0-or-later
#include "web/site/site.h"

#include "base/text/quantity.h"
#include "base/text/suggest.h"
#include "present/browse/views.h"
#include "present/page/page.h"
#include "web/compression.h"

namespace pmc::web {
namespace {

/// Together they leave the server room for scrapes.
constexpr int kMostRunningQueries = 4;
constexpr int kMostWaitingQueries = 8;
constexpr auto kGlanceWhileWaiting = std::chrono::milliseconds(20);
constexpr std::size_t kLeastQueryMemory = 16U << 20U;
/// A larger answer is not worth the server's time.
constexpr std::size_t kLargestCompressed = 8U << 20U;

Response guarded(Response response, const std::string& policy = "default-src 'none'") {
  response.headers.insert({{"Content-Security-Policy", policy + "; frame-ancestors 'none'"},
                           {"Referrer-Policy", "no-referrer"},
                           {"Cache-Control", "no-store"},
                           {"Cross-Origin-Opener-Policy", "same-origin"},
                           {"Cross-Origin-Resource-Policy", "same-origin"}});
  return response;
}

}  // namespace

void add_site_flags(cli::Command& command, SiteSettings& settings) {
  command.option("--source-dir", "DIR", "Show source files from this folder in the page; may repeat",
                 settings.content.source_dirs);
  command.option("--query-time", "TIME", "The longest that a query of the page may take (1m)",
                 [&limit = settings.limits.time](const std::string& typed) {
                   limit = text::parse_duration(typed);
                   if (limit <= 0 || limit > kHour)
                     throw UsageError(typed + " is out of range", "give up to 1h");
                 });
  command.option("--query-memory", "SIZE", "The most memory that one may take (1GiB)",
                 [&limit = settings.limits.memory](const std::string& typed) {
                   limit = text::parse_size(typed);
                   if (limit < kLeastQueryMemory)
                     throw UsageError(typed + " is too little", "give 16MiB or more");
                 });
}

/// The right to run a query.
class Site::Turn : NonCopyable {
 public:
  /// Waits for it, unless too many do or the request is abandoned.
  Turn(Site& site, const Request& request) : site_(site) {
    std::unique_lock lock(site.mutex_);
    if (site.waiting_ >= kMostWaitingQueries) return;
    ++site.waiting_;
    while (site.running_ >= kMostRunningQueries && !request.abandoned())
      site.turn_ended_.wait_until(lock, std::chrono::system_clock::now() + kGlanceWhileWaiting);
    --site.waiting_;
    granted_ = site.running_ < kMostRunningQueries;
    if (granted_) ++site.running_;
  }
  ~Turn() {
    const std::lock_guard lock(site_.mutex_);
    if (granted_) --site_.running_;
    site_.turn_ended_.notify_one();
  }
  explicit operator bool() const { return granted_; }

 private:
  Site& site_;
  bool granted_ = false;
};

void Site::configure(SiteSettings settings) {
  const std::lock_guard lock(mutex_);
  settings_ = std::move(settings);
}

Response Site::page(const Request& request) {
  Response response{.body = present::page_with(""), .type = "text/html; charset=utf-8"};
  compress_for(request, response);
  return guarded(std::move(response), present::content_policy(true));
}

Response Site::refusal(int status, const std::string& line) {
  return guarded({status, present::error_view(line), "application/json"});
}

Response Site::ask(const Request& request, const std::string& route) {
  std::unique_lock lock(mutex_);
  const SiteSettings settings = settings_;
  lock.unlock();
  const Turn turn(*this, request);
  if (!turn) return refusal(429, "too many queries are in progress; ask again when one is done");
  try {
    query::Words answer = query::ask_query_process(words_of({settings.content, route, request.parameters}),
                                                   settings.limits, request.abandoned);
    Response response{std::stoi(answer.at(0)), std::move(answer.at(1)), "application/json"};
    if (response.body.size() <= kLargestCompressed) compress_for(request, response);
    return guarded(std::move(response));
  } catch (const Error& error) {
    return refusal(503, error.what());
  }
}

Response Site::answer(const Request& request, std::string_view path) {
  if (path == "/") return page(request);
  // Another site's page could not read the answer, but it could make the user's browser cause the work.
  const std::string origin = request.header("sec-fetch-site");
  if (!origin.empty() && origin != "same-origin" && origin != "none")
    return refusal(403, "the request came from another site's page; open this server's own");
  const std::string route(path.substr(std::string_view("/api/").size()));
  const std::vector<std::string> known = route_names();
  if (std::ranges::count(known, route) > 0) return ask(request, route);
  return refusal(404, "the API has no '" + route + "'; " +
                          text::suggestion(route, known, "it has " + text::comma_list(known)));
}

}  // namespace pmc::web
