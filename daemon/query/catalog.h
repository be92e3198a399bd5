// SPDX-License-Identifier: GPL-2.0-or-later
// One store's names, read when they are first met, with the filter's verdict on each.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "lines/book.h"
#include "query/hit.h"
#include "query/recent.h"
#include "query/selection.h"
#include "store/reader.h"
#include "symbols/late_names.h"

namespace pmc::query {

/// What it returns stays in place. A name that is damaged reads as "[damaged]".
class Catalog {
 public:
  template <typename Name>
  struct Entry {
    Name name;
    bool wanted = true;
  };

  Catalog(store::Reader& reader, const Selection& selection)
      : reader_(reader),
        filter_(selection.filter),
        lines_(selection.debug_dirs),
        late_names_(selection.debug_dirs) {}

  const store::EventKind& event(store::Id id);
  const Entry<store::Owner>& owner(store::Id id);
  const Entry<Module>& module(store::Id id) {
    const auto* recent = recent_modules_.find(id);
    return recent != nullptr ? **recent : read_module(id);
  }
  const Entry<Code>& code(store::Id id);

  /// Those that have been met so far.
  [[nodiscard]] std::vector<const store::Owner*> owners() const;
  [[nodiscard]] std::vector<const Module*> modules() const;
  [[nodiscard]] std::vector<const Code*> codes() const;
  [[nodiscard]] std::vector<std::string> line_problems() const { return lines_.problems(); }

 private:
  const Entry<Module>& read_module(store::Id id);
  Function with_late_name(const Module& module, const Function& stored);

  store::Reader& reader_;
  const Filter& filter_;
  lines::Book lines_;
  symbols::LateNames late_names_;
  std::unordered_map<store::Id, store::EventKind> events_;
  std::unordered_map<store::Id, Entry<store::Owner>> owners_;
  std::unordered_map<store::Id, Entry<Module>> modules_;
  std::unordered_map<store::Id, Entry<Code>> codes_;
  Recent<const Entry<Module>*> recent_modules_;
};

}  // namespace pmc::query
