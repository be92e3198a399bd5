// SPDX-License-Identifier: GPL-2.0-or-later
// Gives the rows of one scan their verdicts.
#pragma once

#include <optional>
#include <span>

#include "events/topdown/split.h"
#include "query/explain/verdict.h"
#include "query/keys.h"
#include "query/overview.h"

namespace pmc::query {

class Judge {
 public:
  /// For rows by those keys. Nothing if the scan met no cycles.
  static std::optional<Judge> of(const Overview& overview, const Keys& keys);

  [[nodiscard]] const events::topdown::Method& method() const { return method_; }
  /// The place of cycles among the scan's events.
  [[nodiscard]] std::size_t cycles() const { return cycles_; }

  /// Without `times_to_decide`, which takes far longer.
  [[nodiscard]] Verdict verdict(std::span<const events::Rate> rates) const;
  /// Fills in that, and the doubt.
  void explain_doubt(Verdict& verdict, std::span<const events::Rate> rates) const;

 private:
  Judge(events::topdown::Method method, std::size_t cycles, bool of_functions)
      : method_(std::move(method)), cycles_(cycles), of_functions_(of_functions) {}

  events::topdown::Method method_;
  std::size_t cycles_;
  bool of_functions_;  ///< Samples seldom skid from one module or process to another.
};

}  // namespace pmc::query
