// SPDX-License-Identifier: GPL-2.0-or-later
// From a function's name to its listing, for pmcctl annotate and the API alike.
#pragma once

#include "present/format.h"

namespace pmc::present {

struct AnnotationRequest {
  std::string function;
  std::optional<std::uint64_t> start;
  std::vector<std::string> source_dirs;
  bool public_sources = false;  ///< Outside `source_dirs`, only files that everyone may read are shown.
  bool intel = false;           ///< The syntax of x86 instructions.
};

/// The messages are the listing's warnings. Throws Error.
Export annotate(query::Selection selection, WallTime now, const AnnotationRequest& request,
                const OutputFormat& format, const OutputStyle& style);

}  // namespace pmc::present
