// SPDX-License-Identifier: GPL-2.0-or-later
// Groups that differ only in their code form a series. Totals are exact: each is stored as its
// distance from samples times the series' usual weight, which is 0 where the period is fixed. An event
// whose weights were rounded has its totals in steps.
#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "store/codec/codec.h"
#include "store/codec/weight_steps.h"

namespace pmc::store {
namespace {

enum GroupColumn : std::uint8_t {
  kSeries,
  kCodes,
  kSamples,
  kResiduals,
  kSpreads,
  kSteps,
  kOddTotals,
  kGroupColumns
};

/// The spread of a group's weights is kept in this many steps to a doubling of the variance.
constexpr double kSpreadSteps = 8;
constexpr double kWidestSpread = 64 * kSpreadSteps;

/// Far more than a window can hold, and few enough that sums of them cannot wrap to 0.
constexpr std::uint64_t kMostSamples = 1ULL << 48U;

/// A month holds millions of spreads, and few distinct ones.
double spread_factor(std::uint64_t steps) {
  static const auto kFactors = [] {
    std::array<double, static_cast<std::size_t>(kWidestSpread) + 1> factors{};
    for (std::size_t i = 0; i < factors.size(); ++i)
      factors.at(i) = std::exp2(static_cast<double>(i) / kSpreadSteps);
    return factors;
  }();
  return kFactors.at(std::min<std::uint64_t>(steps, kFactors.size() - 1));
}

std::uint64_t usual_weight(std::span<const Group> series) {
  std::vector<std::uint64_t> means;
  means.reserve(series.size());
  for (const Group& group : series) {
    if (group.amount.samples > 0) means.push_back(group.amount.total / group.amount.samples);
  }
  if (means.empty()) return 0;
  const auto middle = means.begin() + static_cast<std::ptrdiff_t>(means.size() / 2);
  std::ranges::nth_element(means, middle);
  return *middle;
}

double squares_if_equal(const Amount& amount) {
  const auto total = static_cast<double>(amount.total);
  return amount.samples == 0 ? 0 : total * total / static_cast<double>(amount.samples);
}

std::uint64_t spread_of(const Amount& amount) {
  const double least = squares_if_equal(amount);
  if (least == 0 || amount.squares <= least) return 0;
  return std::llround(std::min(kWidestSpread, kSpreadSteps * std::log2(amount.squares / least)));
}

/// Jittered weights have a spread of about 1, and the noise about that is not worth keeping.
std::uint64_t spread_unit(std::uint64_t step) {
  return step == 0 ? 1 : 3;
}

/// What one series' head is coded against.
struct SeriesBase {
  GroupKey key;
  std::uint64_t weight = 0;
};

void put_series(std::span<Column> columns, std::span<const Group> series, std::uint64_t step,
                SeriesBase& base) {
  const GroupKey& key = series.front().key;
  const std::uint64_t weight = step != 0 ? base.weight : usual_weight(series);
  Column& head = columns[kSeries];
  head.put(key.event);
  head.put_signed(std::uint64_t{key.owner} - base.key.owner);
  head.put(static_cast<std::uint8_t>(key.state.mode));
  head.put(static_cast<std::uint8_t>(key.state.context));
  head.put(key.state.flags);
  head.put_signed(weight - base.weight);
  head.put(series.size());
  base = {key, weight};

  Id code = 0;
  for (const Group& group : series) {
    columns[kCodes].put(group.key.code - code);
    code = group.key.code;
    columns[kSamples].put(group.amount.samples);
    if (step != 0) {
      put_in_steps(columns[kResiduals], columns[kOddTotals], step, group.amount.samples, group.amount.total);
    } else {
      columns[kResiduals].put_signed(group.amount.total - group.amount.samples * weight);
    }
    if (group.amount.samples > 1) columns[kSpreads].put(spread_of(group.amount) / spread_unit(step));
  }
}

void get_series_head(ColumnReader& head, SeriesBase& base) {
  base.key.event = head.get32();
  base.key.owner += static_cast<Id>(head.get_signed());
  base.key.state = {static_cast<Mode>(head.get8()), static_cast<Context>(head.get8()), head.get8()};
  base.key.code = 0;
  base.weight += head.get_signed();
}

std::vector<WeightStep> get_steps(ColumnReader column) {
  std::vector<WeightStep> steps;
  while (!column.at_end()) {
    if (steps.size() > UINT16_MAX ||
        steps.emplace_back(WeightStep{column.get32(), column.get()}).step < kLeastWeightStep)
      throw_damaged("a step is out of range");
  }
  return steps;
}

}  // namespace

void encode_groups(std::string& blob, Tag tag, const std::vector<Group>& groups,
                   std::span<const WeightStep> steps) {
  std::array<Column, kGroupColumns> columns;
  for (const auto& [event, step] : steps) {
    columns[kSteps].put(event);
    columns[kSteps].put(step);
  }
  SeriesBase base;
  for (auto first = groups.begin(); first != groups.end();) {
    const auto end = std::find_if(first, groups.end(),
                                  [&](const Group& group) { return !in_one_series(group.key, first->key); });
    put_series(columns, {first, end}, step_of(steps, first->key.event), base);
    first = end;
  }
  add_section(blob, tag, std::span(columns).first(steps.empty() ? kSteps : kGroupColumns));
}

std::vector<Group> decode_groups(std::string_view blob, Tag tag, std::vector<WeightStep>* steps) {
  const Section section(blob, tag);
  section.require();
  ColumnReader codes = section.column(kCodes);
  ColumnReader samples = section.column(kSamples);
  ColumnReader residuals = section.column(kResiduals);
  ColumnReader spreads = section.column(kSpreads);
  ColumnReader odd_totals = section.column(kOddTotals);
  const std::vector<WeightStep> own_steps = get_steps(section.column(kSteps));
  if (steps != nullptr) *steps = own_steps;
  std::vector<Group> groups;
  groups.reserve(samples.left());
  SeriesBase base;
  for (ColumnReader heads = section.column(kSeries); !heads.at_end();) {
    get_series_head(heads, base);
    const std::uint64_t step = step_of(own_steps, base.key.event);
    for (std::uint64_t left = heads.get(); left > 0; --left) {
      base.key.code += codes.get32();
      Amount amount{samples.get()};
      if (amount.samples > kMostSamples) throw_damaged("a count is out of range");
      amount.total = step != 0 ? get_in_steps(residuals, odd_totals, step, amount.samples)
                               : amount.samples * base.weight + residuals.get_signed();
      if (amount.samples == 0 && amount.total == 0) throw_damaged("a count is empty");
      amount.squares = squares_if_equal(amount);
      if (const std::uint64_t unit = spread_unit(step); amount.samples > 1) {
        amount.squares *= spread_factor(spreads.get() * unit + unit / 2);
      }
      groups.push_back({base.key, amount});
    }
  }
  return groups;
}

}  // namespace pmc::store
