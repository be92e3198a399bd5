// SPDX-License-Identifier: GPL-2.0-or-later
// /debug/pprof/profile: the next few seconds, or a range of the history.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "query/request.h"
#include "web/feed.h"

namespace pmc::web {

struct ProfileRequest {
  query::Request query;        ///< Its selection's folder is yet to be chosen.
  std::optional<Nanos> fresh;  ///< How long to watch, unless it asks for the history.
};

/// Throws UsageError.
ProfileRequest parse_profile_request(std::multimap<std::string, std::string> parameters);

/// Both return a gzipped pprof profile, or throw Error.
std::string stored_profile(const ProfileRequest& request, const std::string& dir);
std::string fresh_profile(const ProfileRequest& request, Feed& feed, const std::function<bool()>& abandoned);

}  // namespace pmc::web
