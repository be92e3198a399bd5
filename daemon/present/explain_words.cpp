// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/explain_words.h"

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "base/text/quantity.h"

namespace pmc::present {
namespace {

bool surely_exceeds(const SlotSplit& split, SlotPart part, SlotPart other) {
  return split.bounds_of(part).low > split.bounds_of(other).high;
}

std::string either_of(const std::vector<query::Bound>& bounds) {
  constexpr std::array kNouns{"work", "memory", "the core", "branches", "the front end"};
  std::string words;
  for (std::size_t index = 0; index < bounds.size(); ++index) {
    words += index == 0 ? "" : index + 1 == bounds.size() ? " or " : ", ";
    words += kNouns.at(static_cast<std::size_t>(bounds[index]));
  }
  return words;
}

}  // namespace

const char* verdict_words(query::Bound bound) {
  constexpr std::array kWords{"doing work",        "bound by memory",        "bound by the core",
                              "bound by branches", "bound by the front end", "unknown"};
  return kWords.at(static_cast<std::size_t>(bound));
}

std::string advice_for(const query::Verdict& verdict) {
  if (!verdict.split) return "";
  const SlotSplit& split = *verdict.split;
  switch (verdict.bound) {
    case query::Bound::work:
      return surely_exceeds(split, SlotPart::heavy_operations, SlotPart::light_operations)
                 ? "Look for microcoded instructions, such as string operations, gathers and arithmetic on "
                   "denormals."
                 : "Run fewer instructions: call it less often, choose a better algorithm, or vectorise its "
                   "loop.";
    case query::Bound::memory:
      return "Touch fewer cache lines: pack the data, keep together what is used together, and walk it in "
             "order "
             "or prefetch it.";
    case query::Bound::core:
      return "Shorten the chains of instructions that wait for each other, and avoid slow ones such as "
             "divisions.";
    case query::Bound::branches:
      return surely_exceeds(split, SlotPart::machine_clears, SlotPart::mispredicts)
                 ? "Look for data that threads write in the same cache line, or for code that is being "
                   "rewritten."
                 : "Make its branches predictable by sorting or grouping the data, or replace them with "
                   "arithmetic or a table.";
    case query::Bound::frontend:
      return surely_exceeds(split, SlotPart::fetch_bandwidth, SlotPart::fetch_latency)
                 ? "Make the hot loop small enough for the cache of decoded operations, with less unrolling "
                   "and "
                   "fewer taken branches."
                 : "Shrink the hot code and lay it out together, with profile-guided optimisation, less "
                   "inlining "
                   "or huge pages.";
    case query::Bound::unknown:
      break;
  }
  return "";
}

std::optional<double> seconds_to_decide(const query::Verdict& verdict, const query::Overview& overview) {
  if (verdict.times_to_decide == 0) return std::nullopt;
  return std::ceil(overview.sampled_seconds * static_cast<double>(verdict.times_to_decide));
}

std::string doubt_words(const query::Verdict& verdict, const query::Overview& overview) {
  const std::optional<double> seconds = seconds_to_decide(verdict, overview);
  const std::string remedy =
      seconds ? fmt::format("Record the same work for about {}, which is {} times as long.",
                            text::format_duration(std::llround(*seconds) * kSecond), verdict.times_to_decide)
              : "A longer recording would not tell.";
  const std::string either = either_of(verdict.candidates);
  switch (verdict.doubt) {
    case query::Doubt::few_samples:
      return "It has too few samples. " + remedy;
    case query::Doubt::overlap:
      return fmt::format("The margins overlap, so it may be {}. {}", either, remedy);
    case query::Doubt::skid:
      return fmt::format(
          "Its calls are so short that its samples mix with its neighbours'. {}. {} Try --by module.",
          verdict.candidates.size() == 1
              ? fmt::format("Together they are {}", verdict_words(verdict.candidates.front()))
              : "It may be " + either,
          remedy);
    case query::Doubt::plain_events:
      return fmt::format("Plain events cannot tell whether it is {}. {}", either, remedy);
    case query::Doubt::no_memory_events:
      return fmt::format("It may be {}: the events that tell memory from the core were not counted. {}",
                         either, remedy);
    case query::Doubt::none:
      break;
  }
  return "";
}

std::string cause_words(const query::Cause& cause) {
  if (!cause.instructions || !cause.cpi) return "has too few samples of instructions to say more";
  const int more = cause.instructions->direction;
  const int slower = cause.cpi->direction;
  const char* pace = slower > 0 ? "more slowly" : "faster";
  if (more == 0) {
    return slower == 0 ? "has not surely changed in its instructions or their speed"
                       : fmt::format("runs its instructions {}", pace);
  }
  const std::string count = fmt::format("runs {} instructions", more > 0 ? "more" : "fewer");
  return slower == 0 ? count
                     : fmt::format("{}, {} runs them {}", count, more == slower ? "and" : "but", pace);
}

}  // namespace pmc::present
