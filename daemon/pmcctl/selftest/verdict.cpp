// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcctl/selftest/verdict.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/text/escape.h"
#include "present/text/layout.h"

namespace pmc::selftest {
namespace {

std::string_view outcome_name(Outcome outcome) {
  constexpr std::array<std::string_view, 3> kNames = {"passed", "failed", "skipped"};
  return kNames.at(static_cast<std::size_t>(outcome));
}

std::string figure(double value) {
  return fmt::format("{:.{}f}", value, value > 0 && value < 1 ? 3 : 0);
}

std::string trial_text(const Trial& trial) {
  std::string lines =
      fmt::format("\n{} ({}){}{}: {}\n", trial.name, trial.description, trial.cores.empty() ? "" : " on ",
                  trial.cores, outcome_name(trial.outcome()));
  for (const Check& check : trial.checks) {
    lines += fmt::format("  {:<5}{:<30}{:>12}  of {} to {}\n", check.passed() ? "ok" : "BAD", check.name,
                         figure(check.measured), figure(check.least), figure(check.most));
  }
  return trial.reason.empty() ? lines : lines + present::paragraph("  ", trial.reason, present::kUsualWidth);
}

}  // namespace

Outcome Trial::outcome() const {
  if (broke || !std::ranges::all_of(checks, &Check::passed)) return Outcome::failed;
  return checks.empty() ? Outcome::skipped : Outcome::passed;
}

Outcome Verdict::outcome() const {
  Outcome worst = Outcome::skipped;
  for (const Trial& trial : trials) {
    if (trial.outcome() == Outcome::failed) return Outcome::failed;
    if (trial.outcome() == Outcome::passed) worst = Outcome::passed;
  }
  return worst;
}

std::string verdict_text(const Verdict& verdict) {
  std::string lines;
  for (const auto& [name, value] : verdict.machine) {
    lines += present::paragraph(fmt::format("{:<21}", name), value, present::kUsualWidth);
  }
  std::array<int, 3> tally{};
  for (const Trial& trial : verdict.trials) {
    lines += trial_text(trial);
    ++tally.at(static_cast<std::size_t>(trial.outcome()));
  }
  lines += fmt::format("\n{} passed, {} failed, {} skipped.\n", tally[0], tally[1], tally[2]);
  if (verdict.outcome() != Outcome::failed) return lines;
  return lines +
         "Do not trust figures that are measured in a way that failed. If it fails again\n"
         "on an idle machine, please put all of this in a bug report.\n";
}

std::string verdict_json(const Verdict& verdict) {
  using Json = nlohmann::ordered_json;
  Json root = {{"schema", 1}, {"outcome", outcome_name(verdict.outcome())}};
  for (const auto& [name, value] : verdict.machine) root["machine"][name] = text::valid_utf8(value);
  for (const Trial& trial : verdict.trials) {
    Json checks = Json::array();
    for (const Check& check : trial.checks) {
      checks.push_back({{"name", check.name},
                        {"measured", check.measured},
                        {"least", check.least},
                        {"most", check.most},
                        {"passed", check.passed()}});
    }
    root["trials"].push_back({{"name", trial.name},
                              {"cores", trial.cores},
                              {"outcome", outcome_name(trial.outcome())},
                              {"reason", text::valid_utf8(trial.reason)},
                              {"checks", checks}});
  }
  return text::printable_json(root.dump(2, ' ', false, Json::error_handler_t::replace)) + "\n";
}

}  // namespace pmc::selftest
