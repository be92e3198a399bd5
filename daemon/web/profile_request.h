// SPDX-License-Identifier: GPL-2.0-or-later
// /debug/pprof/profile: the next few seconds, or a range of the history.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "query/selection.h"
#include "web/feed.h"

namespace pmc::web {

struct ProfileRequest {
  query::Selection selection;  ///< Without a folder.
  std::optional<Nanos> fresh;  ///< How long to watch, unless it asks for the history.
  std::size_t limit = 0;       ///< The heaviest stacks that are kept apart; 0 for all.
};

/// Throws UsageError.
ProfileRequest parse_profile_request(const std::multimap<std::string, std::string>& parameters);

/// Both return a gzipped pprof profile, or throw Error.
std::string stored_profile(const ProfileRequest& request, const std::string& dir);
std::string fresh_profile(const ProfileRequest& request, Feed& feed, const std::function<bool()>& abandoned);

}  // namespace pmc::web
