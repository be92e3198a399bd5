// SPDX-License-Identifier: GPL-2.0-or-later
// Groups that differ only in their code form a series. Totals are exact: each is stored as its
// distance from samples times the series' usual weight, which is 0 where the period is fixed.
#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "store/codec/codec.h"

namespace pmc::store {
namespace {

enum GroupColumn : std::uint8_t { kSeries, kCodes, kSamples, kResiduals, kSpreads, kGroupColumns };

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

bool in_one_series(const GroupKey& a, const GroupKey& b) {
  return a.event == b.event && a.owner == b.owner && a.state == b.state;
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

/// What one series' head is coded against.
struct SeriesBase {
  GroupKey key;
  std::uint64_t weight = 0;
};

void put_series(std::span<Column> columns, std::span<const Group> series, SeriesBase& base) {
  const GroupKey& key = series.front().key;
  const std::uint64_t weight = usual_weight(series);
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
    columns[kResiduals].put_signed(group.amount.total - group.amount.samples * weight);
    if (group.amount.samples > 1) columns[kSpreads].put(spread_of(group.amount));
  }
}

void get_series_head(ColumnReader& head, SeriesBase& base) {
  base.key.event = head.get32();
  base.key.owner += static_cast<Id>(head.get_signed());
  base.key.state = {static_cast<Mode>(head.get8()), static_cast<Context>(head.get8()), head.get8()};
  base.key.code = 0;
  base.weight += head.get_signed();
}

}  // namespace

void encode_groups(std::string& blob, Tag tag, const std::vector<Group>& groups) {
  std::array<Column, kGroupColumns> columns;
  SeriesBase base;
  for (auto first = groups.begin(); first != groups.end();) {
    const auto end = std::find_if(first, groups.end(),
                                  [&](const Group& group) { return !in_one_series(group.key, first->key); });
    put_series(columns, {first, end}, base);
    first = end;
  }
  add_section(blob, tag, columns);
}

std::vector<Group> decode_groups(std::string_view blob, Tag tag) {
  const Section section(blob, tag);
  section.require();
  ColumnReader codes = section.column(kCodes);
  ColumnReader samples = section.column(kSamples);
  ColumnReader residuals = section.column(kResiduals);
  ColumnReader spreads = section.column(kSpreads);
  std::vector<Group> groups;
  groups.reserve(samples.left());
  SeriesBase base;
  for (ColumnReader heads = section.column(kSeries); !heads.at_end();) {
    get_series_head(heads, base);
    for (std::uint64_t left = heads.get(); left > 0; --left) {
      base.key.code += codes.get32();
      Amount amount{samples.get()};
      if (amount.samples > kMostSamples) throw_damaged("a count is out of range");
      amount.total = amount.samples * base.weight + residuals.get_signed();
      if (amount.samples == 0 && amount.total == 0) throw_damaged("a count is empty");
      amount.squares = squares_if_equal(amount);
      if (const std::uint64_t spread = amount.samples > 1 ? spreads.get() : 0; spread != 0) {
        amount.squares *= spread_factor(spread);
      }
      groups.push_back({base.key, amount});
    }
  }
  return groups;
}

}  // namespace pmc::store
