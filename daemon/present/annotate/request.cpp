// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/annotate/request.h"

#include "present/annotate/listing.h"
#include "query/matcher.h"
#include "query/namesakes.h"

namespace pmc::present {

Export annotate(query::Selection selection, WallTime now, const AnnotationRequest& request,
                const OutputFormat& format, const OutputStyle& style) {
  if (selection.filter.patterns.contains("function")) {
    throw UsageError("annotate takes no --function", "name the function once, as its argument");
  }
  const std::string typed_filter = query::describe(selection.filter);
  selection.filter.bucket = 1;
  selection.filter.patterns["function"] = {query::without_tag(request.function)};
  query::History history(selection, now);
  query::FoundFunction found = query::find_function(history, request.function, request.start);
  found.overview.filter = typed_filter;

  const Listing listing =
      make_listing(found.samples, {selection.debug_dirs, request.source_dirs,
                                   request.intel ? Syntax::intel : Syntax::att, request.public_sources});
  if (!listing.refusal.empty()) {
    throw Error(listing.refusal +
                (found.others.empty() ? "" : ", or choose another with " + found.others.front().flags) +
                (request.public_sources ? " (pmcd shows only code that everyone may read)" : ""));
  }
  return {format.annotation(found, listing, style), listing.warnings};
}

}  // namespace pmc::present
