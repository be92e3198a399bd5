// SPDX-License-Identifier: GPL-2.0-or-later
#include "events/topdown/per_cycle.h"

#include <algorithm>
#include <cmath>

#include "events/topdown/event_names.h"

namespace pmc::events::topdown {
namespace {

/// The score interval of a count. What was lost may all have been this row's.
Estimate interval_of(const Rate& rate, double deviation) {
  const double pull = kNormal95 * kNormal95 * rate.resolution / 2;
  const double reach = std::hypot(kNormal95 * deviation, pull);
  return {rate.per_second, std::max(0.0, rate.per_second + pull - reach),
          (rate.per_second + pull + reach) * (1 + rate.missed)};
}

}  // namespace

/// One expression, as its inputs and its assumptions are varied.
class PerCycle::Evaluation {
 public:
  Evaluation(const PerCycle& row, const Expression& expression) : row_(row), expression_(expression) {
    for (const Estimate& input : row.inputs_) values_.push_back(input.value);
  }

  /// False if something that it needs is neither measured nor assumed.
  bool bind(std::uint64_t fewest) {
    for (const std::string_view name : expression_.events()) {
      const auto event = std::ranges::find(row_.events_, name, &Measured::name);
      const std::vector<Assumption>& assumptions = row_.family_->assumptions;
      const auto assumption = std::ranges::find(assumptions, name, &Assumption::name);
      if (event != row_.events_.end() && event->clock_samples >= fewest) {
        measured_.push_back(&*event);
        varied_.push_back(event->rate);
        varied_.insert(varied_.end(), event->clocks.begin(), event->clocks.end());
      } else if (assumption != assumptions.end()) {
        assumed_.push_back({&*assumption, (assumption->low + assumption->high) / 2});
      } else if (name != "cycles") {
        return false;
      }
    }
    std::ranges::sort(varied_);
    varied_.erase(std::unique(varied_.begin(), varied_.end()), varied_.end());
    return true;
  }

  /// Assumptions are bounds, so the worst of their extremes counts in full.
  std::optional<Estimate> run() {
    const std::optional<double> middle = evaluate();
    if (!middle) return std::nullopt;
    std::pair<double, unsigned> lowest(INFINITY, 0);
    std::pair<double, unsigned> highest(-INFINITY, 0);
    for (unsigned corner = 0; corner < 1U << assumed_.size(); ++corner) {
      assume(corner);
      const std::pair here(evaluate().value_or(*middle), corner);
      lowest = std::min(lowest, here);
      highest = std::max(highest, here);
    }
    assume(lowest.second);
    Estimate whole = by_sampling(lowest.first);
    if (highest.second != lowest.second) {
      assume(highest.second);
      whole.high = by_sampling(highest.first).high;
    }
    return Estimate{*middle, std::min(whole.low, *middle), std::max(whole.high, *middle)};
  }

 private:
  void assume(unsigned corner) {
    for (auto& [assumption, value] : assumed_) {
      value = (corner & 1U) != 0 ? assumption->high : assumption->low;
      corner >>= 1U;
    }
  }

  [[nodiscard]] double per_cycle(const Measured& event) const {
    // Rates allow for an event that lost its counter for a while. Several clocks add up only as totals.
    const bool as_totals = event.clocks.size() > 1;
    const auto amount = [&](std::size_t rate) {
      return values_[rate] * (as_totals ? row_.rates_[rate].seconds : 1);
    };
    double cycles = 0;
    for (const std::size_t clock : event.clocks) cycles += amount(clock);
    return amount(event.rate) / cycles;
  }

  [[nodiscard]] std::optional<double> evaluate() const {
    const auto rate_of = [&](std::string_view name) {
      for (const Measured* event : measured_) {
        if (event->name == name) return per_cycle(*event);
      }
      for (const auto& [assumption, value] : assumed_) {
        if (assumption->name == name) return value;
      }
      return 1.0;
    };
    const Expression* divisor = nullptr;
    const std::optional<double> value = expression_.evaluate(rate_of, divisor);
    return value && std::isfinite(*value) ? value : std::nullopt;
  }

  /// Each input in turn goes to the ends of its own interval, and the moves to each side add as variances do.
  Estimate by_sampling(double centre) {
    double down = 0;
    double up = 0;
    for (const std::size_t index : varied_) {
      const Estimate& input = row_.inputs_[index];
      double least = 0;
      double most = 0;
      for (const double end : {input.low, input.high}) {
        values_[index] = end;
        const std::optional<double> moved = evaluate();
        least = std::min(least, moved.value_or(centre) - centre);
        most = std::max(most, moved.value_or(INFINITY) - centre);
      }
      values_[index] = input.value;
      down = std::hypot(down, least);
      up = std::hypot(up, most);
    }
    return {centre, centre - down, centre + up};
  }

  const PerCycle& row_;
  const Expression& expression_;
  std::vector<double> values_;  ///< By rate.
  std::vector<const Measured*> measured_;
  std::vector<std::size_t> varied_;
  std::vector<std::pair<const Assumption*, double>> assumed_;
};

PerCycle::PerCycle(std::span<const Rate> rates, std::string_view mode, const Family& family)
    : rates_(rates), family_(&family) {
  const std::string own = term_event(family, "");
  const Rate* cycles = find_rate(rates, own + "cycles", mode);
  if (cycles == nullptr) cycles = find_rate(rates, "cycles", mode);
  std::vector<std::size_t> clocks;
  for (std::size_t index = 0; index < rates.size(); ++index) {
    inputs_.push_back(interval_of(rates[index], rates[index].deviation));
    if (is_turn_clock(rates[index].event) && without_mode(rates[index].event).mode == mode)
      clocks.push_back(index);
  }
  for (std::size_t index = 0; index < rates.size(); ++index) {
    const NameAndMode parts = without_mode(rates[index].event);
    const bool is_own = parts.name.starts_with(own);
    Measured event{parts.name.substr(is_own ? own.size() : 0), index};
    if (parts.mode != mode || event.name == "cycles" || (is_auxiliary(parts.name) && !is_own)) continue;
    std::ranges::copy_if(clocks, std::back_inserter(event.clocks), [&](std::size_t clock) {
      return !rates[index].unclocked && times(rates[clock].event, rates[index].event);
    });
    if (event.clocks.empty() && cycles == nullptr) continue;
    if (event.clocks.empty()) event.clocks = {static_cast<std::size_t>(cycles - rates.data())};
    for (const std::size_t clock : event.clocks)
      event.clock_samples += rates[clock].samples.value_or(UINT32_MAX);
    allow_for_variation(events_.emplace_back(std::move(event)));
  }
}

/// Code that changes its ways shows each turn another part of them. Where an event's ratio to its clock
/// scatters between the batches of windows by more than sampling explains, that scatter is its error.
void PerCycle::allow_for_variation(const Measured& event) {
  const Rate& rate = rates_[event.rate];
  std::vector<double> cycles(rate.batches.size());
  double all_cycles = 0;
  double clock_variance = 0;
  for (const std::size_t index : event.clocks) {
    const Rate& clock = rates_[index];
    if (clock.batches.size() != cycles.size()) return;
    std::ranges::transform(cycles, clock.batches, cycles.begin(), std::plus());
    all_cycles += clock.per_second * clock.seconds;
    clock_variance += std::pow(clock.deviation * clock.seconds, 2);
  }
  const auto used = static_cast<double>(std::ranges::count_if(cycles, [](double each) { return each > 0; }));
  if (used < 2) return;
  const double ratio = rate.per_second * rate.seconds / all_cycles;
  double scatter = 0;
  for (std::size_t batch = 0; batch < cycles.size(); ++batch)
    scatter += std::pow(rate.batches[batch] - ratio * cycles[batch], 2);
  const double variance = scatter * used / (used - 1) - ratio * ratio * clock_variance;
  const double deviation = std::sqrt(std::max(0.0, variance)) / rate.seconds;
  if (deviation > rate.deviation) inputs_[event.rate] = interval_of(rate, deviation);
}

std::optional<Estimate> PerCycle::estimate(const Expression& expression, std::uint64_t fewest) const {
  Evaluation evaluation(*this, expression);
  return evaluation.bind(fewest) ? evaluation.run() : std::nullopt;
}

bool PerCycle::has(std::string_view name) const {
  return std::ranges::count(events_, name, &Measured::name) != 0;
}

}  // namespace pmc::events::topdown
