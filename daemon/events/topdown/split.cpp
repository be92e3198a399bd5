// SPDX-License-Identifier: GPL-2.0-or-later
#include "events/topdown/split.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "events/topdown/event_names.h"

namespace pmc::events::topdown {
namespace {

/// How far an interrupt is taken to trail its cause, in cycles.
constexpr double kSkidCycles = 30;

Estimate within(const Estimate& estimate, const Estimate& most) {
  // Unlike std::clamp, this leaves no -0 to be printed.
  const auto up_to = [](double share, double limit) { return std::max(0.0, std::min(share, limit)); };
  return {up_to(estimate.value, most.value), up_to(estimate.low, most.value),
          up_to(estimate.high, most.high)};
}
constexpr Estimate kAllSlots{1, 1, 1};

/// Until here a share may lie outside of what is possible, so that errors to both sides can cancel.
void clamp_shares(SlotSplit& split) {
  for (std::size_t index = 0; index < split.parts.size(); ++index) {
    std::optional<Estimate>& part = split.parts.at(index);
    const bool is_half = index >= kLevel1Parts;
    if (part)
      part = within(*part,
                    is_half ? split.bounds_of(static_cast<SlotPart>((index - kLevel1Parts) / 2)) : kAllSlots);
  }
}

/// Level 1 must add up to all slots. What it misses that by, beyond its margins, is an error that sampling
/// does not explain, and may lie in any share.
std::optional<SlotSplit> settled(std::optional<SlotSplit> split) {
  if (!split) return std::nullopt;
  clamp_shares(*split);
  Estimate sum;
  for (const std::optional<Estimate>& part : std::span(split->parts).first(kLevel1Parts)) {
    if (part) sum = {sum.value + part->value, sum.low + part->low, sum.high + part->high};
  }
  const double mismatch = std::max({0.0, sum.low - 1, 1 - sum.high});
  for (std::optional<Estimate>& part : split->parts) {
    if (part) part = within({part->value, part->low - mismatch, part->high + mismatch}, kAllSlots);
  }
  return split;
}

std::optional<SlotSplit> split_of_family(const PerCycle& row, const Formulas& formulas, Depth depth) {
  SlotSplit split;
  const std::array wholes{&formulas.retiring, &formulas.frontend, &formulas.bad_speculation,
                          &formulas.backend, formulas.smt ? &*formulas.smt : nullptr};
  for (std::size_t part = 0; part < wholes.size(); ++part) {
    if (wholes.at(part) == nullptr) continue;
    split.parts.at(part) = row.estimate(*wholes.at(part), kFewestMetricSamples);
    if (!split.parts.at(part)) return std::nullopt;
  }
  const std::array halves{&formulas.heavy_operations, &formulas.fetch_latency, &formulas.mispredicts,
                          &formulas.memory};
  for (std::size_t part = 0; part < halves.size() && depth == Depth::level2; ++part) {
    const std::optional<Expression>& half = *halves.at(part);
    if (!half) continue;
    split.parts.at(kLevel1Parts + 2 * part) = row.estimate(*half, kFewestLevel2Samples);
    split.parts.at(kLevel1Parts + 2 * part + 1) =
        row.estimate(*wholes.at(part) - *half, kFewestLevel2Samples);
  }
  return split;
}

/// A part of some cycles, whose split may be unknown.
struct Stratum {
  double cycles = 0;
  std::optional<SlotSplit> split;
};

/// Margins by sampling add as variances do. Those that are bounds add in full.
std::optional<SlotSplit> weigh(std::span<const Stratum> strata, bool are_bounds) {
  constexpr double kMostUnknown = 0.2;
  double known = 0;
  double all = 0;
  for (const Stratum& stratum : strata) {
    all += stratum.cycles;
    known += stratum.split ? stratum.cycles : 0;
  }
  if (known <= 0 || known < (1 - kMostUnknown) * all) return std::nullopt;
  SlotSplit whole;
  for (std::size_t index = 0; index < whole.parts.size(); ++index) {
    const auto part = static_cast<SlotPart>(index);
    double value = 0;
    double down = 0;
    double up = 0;
    double measured = 0;
    for (const auto& [cycles, split] : strata) {
      if (!split || cycles <= 0) continue;
      const Estimate share = split->bounds_of(part);
      const auto add = [weight = cycles / known, in_full = are_bounds || !(*split)[part]](double sum,
                                                                                          double reach) {
        return in_full ? sum + weight * reach : std::hypot(sum, weight * reach);
      };
      value += share.value * cycles / known;
      down = add(down, share.value - share.low);
      up = add(up, share.high - share.value);
      measured += (*split)[part] ? cycles : 0;
    }
    if (measured > (part == SlotPart::smt ? 0 : known / 2))
      whole[part] = {value, (value - down) * known / all, (value + up) * known / all + (1 - known / all)};
  }
  return whole;
}

/// Several families count by their parts of the row's cycles.
std::optional<SlotSplit> unsettled_split(std::span<const Rate> rates, const Method& method, Depth depth) {
  const Rate* cycles = find_rate(rates, "cycles", method.mode);
  if (cycles == nullptr || cycles->samples.value_or(kFewestMetricSamples) < kFewestMetricSamples)
    return std::nullopt;
  std::vector<Stratum> strata;
  for (const Family* family : method.families) {
    const PerCycle row(rates, method.mode, *family);
    if (method.families.size() == 1) return split_of_family(row, family->formulas, depth);
    strata.push_back(
        {clocked_cycles(rates, {method.mode, {family}}), split_of_family(row, family->formulas, depth)});
  }
  return weigh(strata, false);
}

/// Where a hybrid's events are counted and not sampled, each type of core has its cycles beside its terms.
/// Each count is then stretched over all of the time, so they cannot be weighed against each other.
bool has_own_cycles(std::span<const Rate> rates, const Family& family, std::string_view mode) {
  return find_rate(rates, term_event(family, "cycles"), mode) != nullptr;
}

void add_metrics_of(std::span<const Rate> rates, const Method& method, std::string_view suffix,
                    std::string_view label_suffix, Metrics& metrics) {
  const Rate& cycles = *find_rate(rates, "cycles", method.mode);
  const std::optional<SlotSplit> split = measure_split(rates, method, Depth::level1);
  const bool scaled =
      std::ranges::any_of(rates, [](const Rate& rate) { return rate.scaled && is_auxiliary(rate.event); });
  for (std::size_t part = 0; part < kLevel1Parts - (method.has_smt() ? 0 : 1); ++part) {
    std::string name = fmt::format("{}{}", kSlotPartNames.at(part).name, suffix);
    std::string label = fmt::format("{}{}", kSlotPartNames.at(part).label, label_suffix);
    if (split) {
      const Estimate share = split->bounds_of(static_cast<SlotPart>(part));
      metrics.values.push_back(
          {std::move(name), std::move(label), share.value, true, scaled, share.low, share.high});
    } else {
      metrics.omitted.push_back(
          {std::move(name), std::move(label),
           cycles.samples ? fmt::format("too few samples of cycles: {} are needed in the turns of its events",
                                        kFewestMetricSamples)
                          : "no cycles counted"});
    }
  }
}

}  // namespace

bool Method::has_smt() const {
  return std::ranges::any_of(families, [](const Family* family) { return family->formulas.smt.has_value(); });
}

std::optional<Method> method_for(std::span<const Rate> rates, std::string_view mode) {
  if (find_rate(rates, "cycles", mode) == nullptr) return std::nullopt;
  Method method{mode};
  for (const Rate& rate : rates) {
    const Family* family = family_of(rate.event);
    if (family == nullptr || term_of(rate.event) != &family->terms.front() ||
        without_mode(rate.event).mode != mode)
      continue;
    method.families.push_back(family);
  }
  if (method.families.empty()) method.families = {&plain_family()};
  return method;
}

std::optional<Method> method_for(std::span<const Rate> rates) {
  const auto worth = [&](const Method& method) {
    const Rate& cycles = *find_rate(rates, "cycles", method.mode);
    return std::pair(!method.is_plain(), cycles.per_second * cycles.seconds);
  };
  std::optional<Method> best;
  for (const ModeName& mode : kModeNames) {
    std::optional<Method> method = method_for(rates, mode.suffix);
    if (method && (!best || worth(*method) > worth(*best))) best = std::move(method);
  }
  return best;
}

double clocked_cycles(std::span<const Rate> rates, const Method& method) {
  double cycles = 0;
  for (const Rate& rate : rates) {
    const auto has_clock = [&](const Family* family) { return is_clock_of(rate.event, *family); };
    if (without_mode(rate.event).mode == method.mode && std::ranges::any_of(method.families, has_clock))
      cycles += rate.per_second * rate.seconds;
  }
  return cycles;
}

std::optional<SlotSplit> measure_split(std::span<const Rate> rates, const Method& method, Depth depth) {
  return settled(unsettled_split(rates, method, depth));
}

std::optional<SlotSplit> measure_together(std::span<const std::vector<Rate>> rows, const Method& method) {
  std::vector<Stratum> strata;
  for (const std::vector<Rate>& rates : rows) {
    if (const Rate* cycles = find_rate(rates, "cycles", method.mode))
      strata.push_back({cycles->per_second, unsettled_split(rates, method, Depth::level2)});
  }
  return settled(weigh(strata, method.is_plain()));
}

double allow_for_skid(SlotSplit& split, std::span<const Rate> rates, const Method& method) {
  double returns = 0;
  double cycles = 0;
  bool counted = false;
  for (const Family* family : method.families) {
    const PerCycle row(rates, method.mode, *family);
    counted = counted || row.has(kReturnsTerm);
    if (const auto each = row.estimate(rate(kReturnsTerm), kFewestLevel2Samples)) {
      const double weight = std::max(1.0, clocked_cycles(rates, {method.mode, {family}}));
      returns += each->high * weight;
      cycles += weight;
    }
  }
  if (cycles <= 0) return counted ? 1 : 0;
  // Each return stands for a call too. But its own sample may always land in the caller, while that caller's
  // last stall lands on the first instruction here.
  const double strayed =
      std::clamp(2 * kSkidCycles * returns / cycles, find_rate(rates, "cycles", method.mode)->at_entry, 1.0);
  for (std::optional<Estimate>& part : split.parts) {
    if (part && strayed < kMostStrayed)
      part =
          within({part->value, (part->low - strayed) / (1 - strayed), part->high / (1 - strayed)}, kAllSlots);
  }
  return strayed;
}

void add_level1_metrics(std::span<const Rate> rates, Metrics& metrics) {
  if (std::ranges::none_of(rates, is_auxiliary, &Rate::event)) return;
  for (const ModeName& mode : kModeNames) {
    const std::optional<Method> method = method_for(rates, mode.suffix);
    if (!method || method->is_plain()) continue;
    if (!has_own_cycles(rates, *method->families.front(), mode.suffix)) {
      add_metrics_of(rates, *method, mode.suffix, mode.label, metrics);
      continue;
    }
    for (const Family* family : method->families) {
      add_metrics_of(rates, {mode.suffix, {family}}, fmt::format("@{}{}", family->name, mode.suffix),
                     fmt::format(" on {} cores{}", family->label, mode.label), metrics);
    }
  }
}

}  // namespace pmc::events::topdown
