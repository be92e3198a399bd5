// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/explain/judge.h"

#include <algorithm>
#include <cmath>

#include "query/rates.h"

namespace pmc::query {
namespace {

namespace topdown = events::topdown;

/// With so many samples of cycles, a row that is clearly of one kind gets its verdict.
constexpr std::uint64_t kEnoughCycleSamples = 1000;
constexpr auto kLongerRecordings = std::to_array<std::size_t>({2, 3, 5, 10, 20, 50, 100, 300, 1000});

/// What they would be after so many times as long, with the same outcome.
std::vector<events::Rate> prolonged_rates(std::span<const events::Rate> rates, std::size_t times) {
  std::vector<events::Rate> longer(rates.begin(), rates.end());
  const auto factor = static_cast<double>(times);
  for (events::Rate& rate : longer) {
    rate.samples = rate.samples.value_or(0) * times;
    rate.deviation /= std::sqrt(factor);
    rate.resolution /= factor;
    rate.seconds *= factor;
    const std::vector<double> batches = rate.batches;
    for (std::size_t copy = 1; copy < times; ++copy)
      rate.batches.insert(rate.batches.end(), batches.begin(), batches.end());
  }
  return longer;
}

}  // namespace

std::optional<Judge> Judge::of(const Overview& overview, const Keys& keys) {
  const std::vector<events::Rate> all = rates_of(overview, [&](std::size_t event) {
    return RowAmount{overview.events[event].amount, overview.events[event].active_seconds};
  });
  std::optional<topdown::Method> method = topdown::method_for(all);
  if (!method) return std::nullopt;
  const auto cycles = std::ranges::find(
      overview.events, events::find_rate(all, "cycles", method->mode)->event, &EventOverview::name);
  return Judge(std::move(*method), cycles - overview.events.begin(), (fields_of(keys) & kCodeField) != 0);
}

Verdict Judge::verdict(std::span<const events::Rate> rates) const {
  Verdict verdict{.split = topdown::measure_split(rates, method_, topdown::Depth::level2)};
  if (!verdict.split) return verdict;
  if (of_functions_) verdict.strayed = topdown::allow_for_skid(*verdict.split, rates, method_);
  verdict.candidates = possible_bounds(*verdict.split);
  if (verdict.candidates.size() == 1 && verdict.strayed < topdown::kMostStrayed)
    verdict.bound = verdict.candidates.front();
  return verdict;
}

void Judge::explain_doubt(Verdict& verdict, std::span<const events::Rate> rates) const {
  if (verdict.bound != Bound::unknown) return;
  const events::Rate* cycles = events::find_rate(rates, "cycles", method_.mode);
  const std::uint64_t samples =
      std::max<std::uint64_t>(cycles == nullptr ? 0 : cycles->samples.value_or(0), 1);
  const std::size_t for_enough = std::max<std::size_t>(2, (kEnoughCycleSamples + samples - 1) / samples);
  if (!verdict.split) {
    verdict.doubt = Doubt::few_samples;
    verdict.times_to_decide = for_enough;
    return;
  }
  verdict.doubt = verdict.strayed < topdown::kMostStrayed ? Doubt::overlap : Doubt::few_samples;
  Verdict longest;
  for (const std::size_t times : kLongerRecordings) {
    longest = this->verdict(prolonged_rates(rates, times));
    if (longest.bound == Bound::unknown) continue;
    verdict.times_to_decide = times;
    return;
  }
  if (method_.is_plain()) {
    verdict.doubt = Doubt::plain_events;
  } else if (longest.strayed >= topdown::kMostStrayed && samples >= kEnoughCycleSamples / 4) {
    verdict.doubt = Doubt::skid;
  } else if (samples < kEnoughCycleSamples) {
    verdict.times_to_decide = for_enough;  // So few samples say little of what more would show.
  } else if (longest.split && !(*longest.split)[SlotPart::memory]) {
    verdict.doubt = Doubt::no_memory_events;
  } else if (const auto unskidded = topdown::measure_split(prolonged_rates(rates, kLongerRecordings.back()),
                                                           method_, topdown::Depth::level2);
             unskidded && possible_bounds(*unskidded).size() == 1) {
    verdict.doubt = Doubt::skid;
  }
}

}  // namespace pmc::query
