// SPDX-License-Identifier: GPL-2.0-or-later
// From the sampler's window, which is complete in itself, to the stored form, which shares names.
#pragma once

#include "store/contents.h"
#include "store/local/dictionary.h"

namespace pmc::store {

struct Ingested {
  Summary summary;
  Detail detail;
};

/// Throws std::out_of_range if one of the window's indices is.
Ingested ingest(const Window& window, Interner& interner);

}  // namespace pmc::store
