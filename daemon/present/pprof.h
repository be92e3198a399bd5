// SPDX-License-Identifier: GPL-2.0-or-later
// pprof's profile.proto, in the shape that Pyroscope and Parca take as well.
#pragma once

#include "present/export.h"

namespace pmc::present {

/// Gzipped. The shape's owners become the samples' labels. Only Detail::line opens the modules' files.
/// Throws Error.
Export pprof(query::History& history, ExportOptions options = {});

}  // namespace pmc::present
