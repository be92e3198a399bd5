// SPDX-License-Identifier: GPL-2.0-or-later
// From the sampler's window, which is complete in itself, to the stored form, which shares names.
#pragma once

#include "store/contents.h"

namespace pmc::store {

/// Finds or adds the names that one window needs, and returns their IDs.
class Interner {
 public:
  virtual ~Interner() = default;

  virtual Id event(const EventKind& kind) = 0;
  virtual Id owner(const Owner& owner) = 0;
  virtual Id module(const Module& module) = 0;
  virtual Id function(Id module, const Function& function) = 0;
  /// Names the entry that has the function's start and size and no name, in every window that refers to it.
  virtual void name_late(Id module, const Function& function) = 0;
};

struct Ingested {
  Summary summary;
  Detail detail;
};

/// Throws std::out_of_range if one of the window's indices is.
Ingested ingest(const Window& window, Interner& interner);

}  // namespace pmc::store
