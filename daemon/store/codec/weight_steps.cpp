// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/codec/weight_steps.h"

#include <algorithm>
#include <tuple>

#include "base/model/index.h"

namespace pmc::store {
namespace {

/// Fewer rows take little room as they are.
constexpr std::size_t kFewestRoundedRows = 500;
constexpr std::size_t kFewestRoundedWeights = 128;
/// Larger weights are no periods, and adding to them could overflow.
constexpr std::uint64_t kMostStep = std::uint64_t{1} << 40U;
/// The symbol of a total that is no multiple of the step. The lower ones are the commonest numbers of steps.
constexpr std::uint64_t kHasRemainder = 7;

/// A fixed period gives one weight, or a few if it was changed. The means of rows that mix those can all
/// differ, so only single samples tell.
bool has_many_weights(std::span<const Row> rows) {
  std::vector<std::uint64_t> weights;
  for (const Row& row : rows) {
    if (row.samples != 1 || std::ranges::find(weights, row.total) != weights.end()) continue;
    weights.push_back(row.total);
    if (weights.size() == kFewestRoundedWeights) return true;
  }
  return false;
}

/// 0 if they are to stay as they are.
std::uint64_t step_for_rows(std::span<const Row> rows) {
  if (rows.size() < kFewestRoundedRows || !has_many_weights(rows)) return 0;
  std::vector<std::uint64_t> weights;
  weights.reserve(rows.size());
  for (const Row& row : rows) {
    if (row.samples > 0) weights.push_back(row.total / row.samples);
  }
  const auto median = weights.begin() + std::ssize(weights) / 2;
  const auto low = weights.begin() + std::ssize(weights) / 10;
  std::nth_element(weights.begin(), median, weights.end());
  std::nth_element(weights.begin(), low, median);
  const std::uint64_t step = std::min(*median / 2, *low);
  // Where so many weights are equal, the others are exceptions to a fixed period.
  return *low == *median || step < kLeastWeightStep || step > kMostStep ? 0 : step;
}

/// The rows that may be rounded, group by group. IDs and the order of stacks differ between a live run and
/// its replay, which must round alike, so the amounts alone decide the order.
std::vector<Row*> in_order_of_rounding(const Detail& detail, std::span<Row> rows, std::uint64_t step) {
  std::vector<Row*> order;
  order.reserve(rows.size());
  for (Row& row : rows) {
    if (row.samples != 0 && row.total / row.samples >= step) order.push_back(&row);
  }
  std::ranges::sort(order, {}, [&](const Row* row) {
    return std::tuple(detail.groups[row->group].amount.total, row->group, row->total, row->offset,
                      row->thread_cpu);
  });
  return order;
}

/// The rows of one thread in one module, which keep their sum.
struct Cell {
  std::uint64_t place = 0;  ///< The module's code and the thread.
  std::uint64_t total = 0;
  std::uint64_t weight = 0;  ///< The mean of its first row.
  bool weights_differ = false;
  std::size_t rows_left = 0;
  std::uint64_t phase = 0;
  std::uint64_t carry = 0;  ///< The phase, and what the rows so far have lost. It is below the step.
};

void set_total(Row& row, std::uint64_t total) {
  const double factor = static_cast<double>(total) / static_cast<double>(row.total);
  row.squares *= factor * factor;
  row.total = total;
}

/// Each row passes what it loses on to the next of its cell, and the last one settles the account. The carry
/// begins at a random point of the step, so at each row it is uniform, and rounding down has no bias.
void round_series(const Detail& detail, std::span<Row> rows, std::span<const Id> module_codes,
                  std::uint64_t step) {
  std::vector<Cell> cells;
  Index index;
  std::vector<std::pair<Row*, std::uint32_t>> members;
  for (Row* member : in_order_of_rounding(detail, rows, step)) {
    const Row& row = *member;
    const std::uint64_t place =
        std::uint64_t{module_codes[row.group]} << 32U | detail.thread_cpus[row.thread_cpu].thread;
    const std::uint32_t at =
        index.find_or_add(mix(0, place), [&](std::uint32_t known) { return cells[known].place == place; });
    if (at == cells.size()) cells.push_back({.place = place, .weight = row.total / row.samples});
    Cell& cell = cells[at];
    cell.total += row.total;
    cell.weights_differ = cell.weights_differ || row.total != row.samples * cell.weight;
    ++cell.rows_left;
    members.emplace_back(member, at);
  }
  for (Cell& cell : cells) cell.carry = cell.phase = mix(mix(0, cell.total), cell.rows_left) % step;
  for (const auto& [row, at] : members) {
    Cell& cell = cells[at];
    if (!cell.weights_differ) continue;
    const std::uint64_t owed = row->total + cell.carry;
    cell.carry = --cell.rows_left == 0 ? cell.phase : owed % step;
    set_total(*row, owed - cell.carry);
  }
}

/// Calls `use` with each stretch of rows whose groups' keys are `alike`.
void each_stretch(const Detail& detail, std::span<Row> rows, const auto& alike, const auto& use) {
  for (auto first = rows.begin(); first != rows.end();) {
    const GroupKey& key = detail.groups[first->group].key;
    const auto end = std::partition_point(
        first, rows.end(), [&](const Row& row) { return alike(detail.groups[row.group].key, key); });
    use(key, std::span(first, end));
    first = end;
  }
}

}  // namespace

void round_weights(Detail& detail, std::span<const Id> module_codes) {
  const auto of_one_event = [](const GroupKey& a, const GroupKey& b) { return a.event == b.event; };
  each_stretch(detail, detail.rows, of_one_event, [&](const GroupKey& key, std::span<Row> of_event) {
    const std::uint64_t step = step_for_rows(of_event);
    if (step == 0) return;
    detail.steps.push_back({key.event, step});
    each_stretch(detail, of_event, in_one_series, [&](const GroupKey& /*key*/, std::span<Row> series) {
      round_series(detail, series, module_codes, step);
    });
    for (const Row& row : of_event) detail.groups[row.group].amount = {};
    for (const Row& row : of_event) detail.groups[row.group].amount += row.amount();
  });
}

std::uint64_t step_of(std::span<const WeightStep> steps, Id event) {
  const auto found = std::ranges::find(steps, event, &WeightStep::event);
  return found == steps.end() ? 0 : found->step;
}

void put_in_steps(Column& symbols, Column& remainders, std::uint64_t step, std::uint64_t samples,
                  std::uint64_t total) {
  const std::uint64_t number = zigzag(total / step - 2 * samples);
  if (total % step == 0) {
    symbols.put(number < kHasRemainder ? number : number + 1);
    return;
  }
  symbols.put(kHasRemainder);
  remainders.put_signed(total - 2 * step * samples);
}

std::uint64_t get_in_steps(ColumnReader& symbols, ColumnReader& remainders, std::uint64_t step,
                           std::uint64_t samples) {
  const std::uint64_t symbol = symbols.get();
  if (symbol == kHasRemainder) return 2 * step * samples + remainders.get_signed();
  return step * (2 * samples + from_zigzag(symbol < kHasRemainder ? symbol : symbol - 1));
}

}  // namespace pmc::store
