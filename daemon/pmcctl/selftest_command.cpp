// SPDX-License-Identifier: GPL-2.0-or-later
#include <algorithm>
#include <memory>

#include "base/cli/command.h"
#include "base/model/error.h"
#include "base/text/quantity.h"
#include "base/text/suggest.h"
#include "pmcctl/selftest/trials.h"

namespace pmc::pmcctl {
namespace {

struct SelftestOptions {
  Nanos duration = 500 * kMillisecond;
  std::vector<std::string> only;
  std::string format = "text";
  std::string dir;
};

int run_selftest(const SelftestOptions& options) {
  const std::vector<std::string> known = selftest::trial_names();
  for (const std::string& name : options.only) {
    if (std::find(known.begin(), known.end(), name) != known.end()) continue;
    throw UsageError("unknown trial '" + name + "'",
                     text::suggestion(name, known, "see pmcctl selftest --help"));
  }
  const selftest::Verdict verdict = selftest::run_trials(options.duration, options.only);
  cli::print(options.format == "json" ? selftest::verdict_json(verdict) : selftest::verdict_text(verdict));
  if (verdict.outcome() == selftest::Outcome::skipped)
    throw Error("nothing could be tested", "see the reasons above");
  return verdict.outcome() == selftest::Outcome::passed ? 0 : EXIT_FAILURE;
}

}  // namespace

void add_selftest_command(cli::Command& program) {
  const auto options = std::make_shared<SelftestOptions>();
  cli::Command command = program.subcommand("selftest", "Check this machine's figures against known work");
  command.option(
      "--only", "TRIAL",
      "count, perf, perf-clock, msr, kernel, timer, or perf- or kernel- with branches or precise; may repeat",
      options->only);
  command.option("--duration", "TIME", "How long each piece of work runs (500ms)",
                 [options](const std::string& given) {
                   options->duration = text::parse_duration(given);
                   if (options->duration < 20 * kMillisecond || options->duration > kMinute) {
                     throw UsageError(given + " is out of range", "choose from 20ms to 1m");
                   }
                 });
  command.choice("--format", {"text", "json"}, "The output's form", options->format);
  command.option("--dir", "DIR", "Ignored: nothing is stored", options->dir);
  command.examples("  pmcctl selftest\n  pmcctl selftest --only msr --format json");
  command.action([options] { return run_selftest(*options); });
}

}  // namespace pmc::pmcctl
