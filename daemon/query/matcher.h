// SPDX-License-Identifier: GPL-2.0-or-later
// Decides which samples pass a filter, and notes the patterns that match nothing.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "query/hit_cache.h"
#include "query/overview.h"
#include "query/selection.h"

namespace pmc::query {

/// The keys that the filter has patterns for.
Keys keys_of(const Filter& filter);

/// The filter's patterns as flags: "--pid 42 --module libc.so.6". Empty if there is none.
std::string describe(const Filter& filter);

/// A sample must pass five tests. Each key belongs to one of them, by its fields.
class Matcher {
 public:
  explicit Matcher(const Filter& filter);

  [[nodiscard]] const Filter& filter() const { return filter_; }
  /// Those of all the filter's keys.
  [[nodiscard]] unsigned fields() const { return fields_; }

  // These test the keys that read nothing else. They are slow, so ask once for each name.
  bool passes(const SelectedRun& run) { return test(kRunField, {{}, run}); }
  bool passes(const Owner& owner) { return test(kOwnerField, {{.owner = &owner}, {}}); }
  bool passes(const Module& module) { return test(kModuleField, {{.module = &module}, {}}); }
  bool passes(const Code& code) { return test(kCodeField, {{.module = code.module, .code = &code}, {}}); }

  /// For the hits of a window.
  void begin(const SelectedRun& run) { cache_.begin(run, 0); }
  /// Tests all other keys.
  bool passes(const Hit& hit) { return hit_fields_ == 0 || test_hit(hit); }

  /// After a scan: warns of the patterns that matched no name, or else of a filter that no sample passed.
  void warn_of_unmatched(Overview& overview) const;

 private:
  struct Condition {
    const Key* key = nullptr;
    std::vector<std::string> patterns;
    std::vector<std::string> unmatched;  ///< Those that no label has matched so far.
    std::set<std::string> labels;        ///< What was met meanwhile, for suggestions.
  };

  bool test(unsigned field, const LabelInput& input);
  bool test_hit(const Hit& hit);

  const Filter& filter_;
  unsigned fields_;
  unsigned hit_fields_;
  std::vector<Condition> conditions_;
  HitCache cache_;
};

}  // namespace pmc::query
