// SPDX-License-Identifier: GPL-2.0-or-later
// From the sampler's window, which is complete in itself, to the stored form, which shares names.
#pragma once

#include "store/contents.h"

namespace pmc::store {

/// The entry that stands for a function. If its module is over its share of names, that is a bare offset
/// with the same start, or else the one entry for all that was not kept.
struct Interned {
  Id id = 0;
  Id module_code = 0;
};

/// Finds or adds the names that one window needs, and returns their IDs. No text is longer than
/// text::kMaxNameLength.
class Interner {
 public:
  virtual ~Interner() = default;
  virtual Id event(const EventKind& kind) = 0;
  virtual Id owner(const Owner& owner) = 0;
  virtual Id module(const Module& module) = 0;
  virtual Interned function(Id module, const Function& function) = 0;
  /// Returns 0 if it has no entry, and adds none.
  virtual Id find_module(const Module& module) = 0;
  /// If module `from` has an unnamed entry with that start and size, then every window that refers to it so
  /// far is to read as if it had held `real`, of module `to`.
  virtual void join(Id from, std::uint64_t start, std::uint64_t size, const Module& to,
                    const Function& real) = 0;
};

/// The entries of a window as an Interner gets them.
Owner owner_of(const Task& task);
Module with_cut_names(const Module& module);

struct Ingested {
  Summary summary;
  Detail detail;
  std::vector<Id> module_codes;  ///< What stands for each of the detail's groups in the summary.
};

/// Throws std::out_of_range if one of the window's indices is.
Ingested ingest(const Window& window, Interner& interner);

}  // namespace pmc::store
