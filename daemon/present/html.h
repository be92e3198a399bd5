// SPDX-License-Identifier: GPL-2.0-or-later
// One page with a timeline, a flame graph and tables, which needs nothing but a browser.
#pragma once

#include "present/export.h"

namespace pmc::present {

/// With a `base`, the page colours each frame by the change in its rate. Throws Error.
Export html(query::History& history, query::History* base, ExportOptions options);

}  // namespace pmc::present
