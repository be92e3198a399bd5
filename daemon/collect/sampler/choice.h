// SPDX-License-Identifier: GPL-2.0-or-later
// Picks the source and the backend, and says why.
#pragma once

#include <memory>
#include <optional>

#include "base/model/window.h"
#include "collect/sampler/loan.h"
#include "collect/sampler/options.h"
#include "collect/source/source.h"
#include "events/plan.h"

namespace pmc::collect {

struct Choice {
  std::optional<Loan> loan;  ///< Before the source, so that it is returned after the counters are.
  std::unique_ptr<source::Source> source;
  events::Plan plan;
  source::Scope scope;
  Run run;
  std::optional<double> cap;  ///< On the overhead, as a share of the machine.
};

/// Claims the counters, ready to start. A source or backend that the options name fails rather
/// than falls back. Throws Error.
Choice choose(const Options& options);

/// A line for each thing that the user should hear of at the start: events that are missing, say.
std::vector<std::string> warnings_of(const Run& run);

/// "source kmod, backend msr".
std::string describe_choice(const Run& run);

}  // namespace pmc::collect
