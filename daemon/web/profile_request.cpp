// SPDX-License-Identifier: GPL-2.0-or-later
#include "web/profile_request.h"

#include "base/model/error.h"
#include "base/os/clock.h"
#include "base/text/quantity.h"
#include "present/format.h"
#include "query/request_parser.h"

namespace pmc::web {
namespace {

constexpr Nanos kUsualProfile = 30 * kSecond;
constexpr Nanos kLongestProfile = 5 * kMinute;
/// Pyroscope refuses more than 16,000.
constexpr std::size_t kUsualStacks = 15000;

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
  if (!parameters.contains("limit"))
    parameters.emplace("limit", std::to_string(request.usual_limit = kUsualStacks));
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

std::string pprof_profile(const ProfileRequest& request, const std::string& dir,
                          const std::shared_ptr<store::Scan>& live, std::size_t bytes,
                          const std::function<bool()>& abandoned) {
  query::Selection selection = request.query.selection;
  if (!live) selection.dirs = {dir};
  try {
    query::History history(selection, os::wall_now(), live);
    history.set_bounds(
        {.bytes = bytes, .one_event = true, .stacks = request.usual_limit, .abandoned = abandoned});
    return present::format_named("pprof")
        .stacks(history, {request.query.shape, request.query.breakdown.limit})
        .bytes;
  } catch (const Error& error) {
    throw UsageError(error.what());  // Such as an event or a mark that is not there.
  }
}

}  // namespace pmc::web
