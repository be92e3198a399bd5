// SPDX-License-Identifier: GPL-2.0-or-later
// Queries over the file of a raw stream, with no store.
#pragma once

#include "store/scan.h"

namespace pmc::raw {

/// Reads the whole stream. It answers as the store would that the stream was replayed into. Throws Error.
std::unique_ptr<store::Scan> scan_stream(const std::string& path);

}  // namespace pmc::raw
