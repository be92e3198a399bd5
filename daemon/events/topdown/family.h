// SPDX-License-Identifier: GPL-2.0-or-later
// Top-down analysis as data: for each family of cores, its events and its formulas.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "events/expression.h"

namespace pmc::events::topdown {

/// What a term is for. Those of one role share a rotation group where they can. The sibling's slots are
/// a part of level 1 that no other share rests on.
enum class Role : std::uint8_t { level1, sibling, memory, level2 };

/// An event that a family's formulas use.
struct Term {
  std::string_view name;  ///< Stores hold it, with the family's: add names, never change one.
  Role role;
  std::uint64_t code;  ///< As perf's `config`.
  std::string_view vendor_name;
};

/// The bounds of what a formula uses where no event of that name was measured. An event's are for a cycle.
struct Assumption {
  std::string_view name;
  double low;
  double high;
};

/// Each is a share of the issue slots. A rate is a term's, or else a portable event's.
struct Formulas {
  Expression retiring;
  Expression frontend;
  Expression bad_speculation;
  Expression backend;
  std::optional<Expression> smt;  ///< Only where the sibling's slots count as this thread's too.

  // A part of each of the first four. The rest of it is that part's sibling.
  std::optional<Expression> heavy_operations;
  std::optional<Expression> fetch_latency;
  std::optional<Expression> mispredicts;
  std::optional<Expression> memory;
};

struct Family {
  std::string_view name;
  std::string_view label;
  std::vector<Term> terms;
  Formulas formulas;
  std::vector<Assumption> assumptions;
};

/// Every family has this term, which tells how much calling there is for samples to skid across.
inline constexpr std::string_view kReturnsTerm = "returns";

std::vector<Family> intel_families();
std::vector<Family> amd_families();
std::vector<Family> neoverse_families();

/// All of those.
std::span<const Family> families();
/// Null if there is none.
const Family* find_family(std::string_view name);

/// For any other CPU. It has no terms, and its shares are of cycles.
const Family& plain_family();
/// It has neither terms nor assumptions, and so leaves only the portable events.
const Family& no_family();

}  // namespace pmc::events::topdown
