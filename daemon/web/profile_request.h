// SPDX-License-Identifier: GPL-2.0-or-later
// /debug/pprof/profile: the next few seconds, or a range of the history.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "query/request.h"
#include "store/scan.h"

namespace pmc::web {

struct ProfileRequest {
  query::Request query;         ///< Its selection's folder is yet to be chosen.
  std::optional<Nanos> fresh;   ///< How long to watch, unless it asks for the history.
  std::size_t usual_limit = 0;  ///< Its limit on stacks, if it gave none itself.
};

/// Throws UsageError.
ProfileRequest parse_profile_request(std::multimap<std::string, std::string> parameters);

/// A gzipped pprof profile of `live`, or else of the store in `dir`, which is made in about `bytes` of
/// memory. Throws UsageError.
std::string pprof_profile(const ProfileRequest& request, const std::string& dir,
                          const std::shared_ptr<store::Scan>& live, std::size_t bytes,
                          const std::function<bool()>& abandoned = {});

}  // namespace pmc::web
