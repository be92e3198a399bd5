// SPDX-License-Identifier: GPL-2.0-or-later
// Building a Detail from loose counts: what storing a window and rolling windows up share.
#pragma once

#include <vector>

#include "base/model/index.h"
#include "store/contents.h"

namespace pmc::store {

struct EntryKey {
  GroupKey group;
  std::uint64_t offset = 0;
  std::uint32_t thread_cpu = 0;
  std::uint32_t stack = kNoStack;
  auto operator<=>(const EntryKey&) const = default;
};

/// A row that carries its group's key.
struct Entry {
  EntryKey key;
  Amount amount;
};

/// Sorts entries, of which the first `sorted` already are, and adds up those with equal keys.
void coalesce_entries(std::vector<Entry>& entries, std::size_t sorted = 0);

/// Fills the detail's groups and rows from coalesced entries.
void assemble(const std::vector<Entry>& entries, Detail& detail);

/// Grows stacks in which each site and each path appears once.
class StacksBuilder {
 public:
  Trie trie{kStackRoots};

  /// Its number as a frame of the trie.
  std::uint32_t site(const Site& site);
  [[nodiscard]] const std::vector<Site>& sites() const { return sites_; }
  [[nodiscard]] Stacks stacks() const { return {sites_, trie.nodes()}; }

 private:
  std::vector<Site> sites_;
  Index site_index_;
};

}  // namespace pmc::store
