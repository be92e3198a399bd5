// SPDX-License-Identifier: GPL-2.0-or-later
// What a self-test found.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace pmc::selftest {

/// One figure, and the range that it must lie in.
struct Check {
  std::string name;
  double measured = 0;
  double least = 0;
  double most = 0;

  [[nodiscard]] bool passed() const { return measured >= least && measured <= most; }
};

enum class Outcome : std::uint8_t { passed, failed, skipped };

/// One way of measuring, on one type of core.
struct Trial {
  std::string name;  ///< "count", "perf", "msr" and so on.
  std::string description;
  std::string cores;  ///< Empty unless the CPU is a hybrid.
  std::vector<Check> checks;
  std::string reason;  ///< Why there are no checks, or why they were cut short.
  bool broke = false;  ///< It began and could not finish.

  [[nodiscard]] Outcome outcome() const;
};

struct Verdict {
  std::vector<std::pair<std::string, std::string>> machine;  ///< What a bug report needs to say of it.
  std::vector<Trial> trials;

  /// Skipped if every trial was.
  [[nodiscard]] Outcome outcome() const;
};

std::string verdict_text(const Verdict& verdict);
std::string verdict_json(const Verdict& verdict);

}  // namespace pmc::selftest
