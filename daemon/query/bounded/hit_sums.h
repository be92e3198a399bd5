// SPDX-License-Identifier: GPL-2.0-or-later
// What a scan under bounds adds the hits of one store up in.
#pragma once

#include <functional>
#include <memory>

#include "query/bounds.h"
#include "query/catalog.h"

namespace pmc::query {

/// It holds on to none of the catalog's names before replay(), so the catalog may forget them.
class HitSums : NonCopyable {
 public:
  using Show = std::function<void(const SelectedRun&, const Hit&)>;

  virtual ~HitSums() = default;

  /// For the hits that follow. `stacks` lasts as long as they come.
  virtual void begin(const SelectedRun& run, const store::Stacks& stacks) = 0;
  /// `key` and `stack` are what the hit was read from. It needs no callers.
  virtual void add(const Hit& hit, const store::GroupKey& key, std::uint32_t stack) = 0;
  /// Ask it after each add(), and if so call fold() before the next.
  [[nodiscard]] virtual bool full() const = 0;
  /// It may make the catalog forget.
  virtual void fold() = 0;
  /// Call it when the catalog has forgotten its names.
  virtual void forget_names() {}
  /// After the last hit. A name that was folded and then met again has only a part of its samples. If that
  /// may have happened, this keeps the names, drops the sums and returns true, and every hit must be added
  /// again.
  virtual bool start_over() = 0;
  /// The names in the hits last as long as these sums and the catalog.
  virtual void replay(const Show& show) = 0;
  /// What a reader of the figures should know of the folding.
  [[nodiscard]] virtual std::vector<std::string> notes() const = 0;
};

/// For Bounds::module_names. Waits keep their process only if `fields` has the owner.
std::unique_ptr<HitSums> make_module_sums(const Bounds& bounds, unsigned fields);

/// `fields` are those of a hit that must be kept. `trim_names` lets the catalog forget, if it is full.
std::unique_ptr<HitSums> make_stack_sums(const Bounds& bounds, unsigned fields, Catalog& catalog,
                                         std::function<void()> trim_names);

inline constexpr const char* kRareModulesName = "[rare modules]";
inline constexpr const char* kRareProcessesName = "[rare processes]";

}  // namespace pmc::query
