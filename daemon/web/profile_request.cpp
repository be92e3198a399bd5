// SPDX-License-Identifier: GPL-2.0-or-later
#include "web/profile_request.h"

#include <algorithm>

#include "base/cli/url_parameters.h"
#include "base/model/error.h"
#include "base/os/clock.h"
#include "base/text/quantity.h"
#include "present/format.h"
#include "query/request_parser.h"
#include "store/local/scratch.h"

namespace pmc::web {
namespace {

constexpr Nanos kUsualProfile = 30 * kSecond;
constexpr Nanos kLongestProfile = 5 * kMinute;
/// Pyroscope refuses more than 16,000.
constexpr const char* kUsualStacks = "15000";
constexpr Nanos kGlance = 200 * kMillisecond;
/// How long a window may take to be named and handed over.
constexpr Nanos kLateness = 30 * kSecond;

/// Stores the windows from `from` to `to`. The sampler is asked for a cut at each of the two.
bool capture(Feed& feed, Nanos from, Nanos to, store::Scratch& scratch,
             const std::function<bool()>& abandoned) {
  Feed::Tap tap(feed);
  bool any = false;
  Nanos cut_at = from;
  Nanos ask_at = from;
  for (Nanos now = from; now < to + kLateness; now = os::monotonic_now()) {
    if (abandoned()) throw Error("the request was abandoned", "ask again");
    if (now >= ask_at) {
      feed.cut_wanted.notify();
      ask_at = now + kSecond;  // A sampler that is behind skips cuts.
    }
    const bool was_sampling = feed.sampling;
    const auto piece = tap.next(std::min(kGlance, ask_at - now));
    if (!piece && !was_sampling) break;
    if (!piece) continue;
    const Window& window = piece->window;
    if (window.monotonic_from >= from) scratch.append(piece->run, window);
    any = any || window.monotonic_from >= from;
    const Nanos end = window.monotonic_from + window.duration;
    if (end >= to && any) break;
    if (end >= cut_at) ask_at = cut_at = to;
  }
  return any;
}

}  // namespace

ProfileRequest parse_profile_request(std::multimap<std::string, std::string> parameters) {
  ProfileRequest request;
  cli::Description description{.summary = "give seconds, or the query flags of pmcctl export"};
  cli::Command command(description);
  command.option("--seconds", "TIME", "How long to watch",
                 [&](const std::string& given) { request.fresh = text::parse_duration(given); });
  query::RequestParser parser(query::RequestParser::Origin::url);
  parser.declare_selection(command);
  parser.declare_stacks(command, "");
  if (!parameters.contains("limit")) parameters.emplace("limit", kUsualStacks);
  cli::read_url_parameters(description, parameters);
  request.query = parser.finish();

  if (request.query.selection.filter.events.size() > 1)
    throw UsageError("event names several events, and a profile holds one", "ask for each by itself");
  const bool stored = request.query.selection.has_range();
  if (stored && request.fresh) {
    throw UsageError("seconds asks for what is to come, and since, until and run for the past",
                     "give only one");
  }
  if (!stored && !request.fresh) request.fresh = kUsualProfile;
  if (request.fresh && (*request.fresh < kSecond || *request.fresh > kLongestProfile)) {
    throw UsageError("seconds is from 1 to 300", "for a longer time use since, as in since=1h");
  }
  return request;
}

std::string stored_profile(const ProfileRequest& request, const std::string& dir) {
  query::Selection selection = request.query.selection;
  selection.dirs = {dir};
  try {
    query::History history(selection, os::wall_now());
    return present::format_named("pprof")
        .stacks(history, {request.query.shape, request.query.breakdown.limit})
        .bytes;
  } catch (const Error& error) {
    throw UsageError(error.what());  // Such as an event or a mark that is not there.
  }
}

std::string fresh_profile(const ProfileRequest& request, Feed& feed, const std::function<bool()>& abandoned) {
  const auto idle = [] {
    return Error("pmcd is not sampling", "run pmcctl start, or ask for the past with since");
  };
  if (!feed.sampling) throw idle();
  store::Scratch scratch(kHour);
  const Nanos now = os::monotonic_now();
  if (!capture(feed, now, now + request.fresh.value(), scratch, abandoned)) throw idle();
  return stored_profile(request, scratch.dir());
}

}  // namespace pmc::web
