// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/codec/weight_steps.h"

#include <algorithm>

#include "base/model/index.h"

namespace pmc::store {
namespace {

/// Fewer rows take little room as they are.
constexpr std::size_t kFewestRoundedRows = 500;
constexpr std::size_t kMostProbedRows = 1000;
/// Larger weights are no periods, and adding to them could overflow.
constexpr std::uint64_t kMostStep = std::uint64_t{1} << 40U;
/// The symbol of a total that is no multiple of the step. The lower ones are the commonest numbers of steps.
constexpr std::uint64_t kHasRemainder = 7;

/// 0 if they are to stay as they are.
std::uint64_t step_for_rows(std::span<const Row> rows) {
  if (rows.size() < kFewestRoundedRows) return 0;
  std::vector<std::uint64_t> weights;
  for (std::size_t at = 0; at < rows.size(); at += 1 + rows.size() / kMostProbedRows) {
    if (rows[at].samples > 0) weights.push_back(rows[at].total / rows[at].samples);
  }
  if (weights.empty()) return 0;
  std::ranges::sort(weights);
  // A fixed period gives one weight, or a few if it was changed, and those pack well.
  std::size_t repeats = 0;
  for (std::size_t at = 1; at < weights.size(); ++at) repeats += weights[at] == weights[at - 1] ? 1 : 0;
  const std::uint64_t step = std::min(weights[weights.size() / 2] / 2, weights[weights.size() / 10]);
  return 2 * repeats > weights.size() || step < kLeastWeightStep || step > kMostStep ? 0 : step;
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
  for (Row& row : rows) {
    if (row.samples == 0 || row.total / row.samples < step) continue;
    const std::uint64_t place =
        std::uint64_t{module_codes[row.group]} << 32U | detail.thread_cpus[row.thread_cpu].thread;
    const std::uint32_t at =
        index.find_or_add(mix(0, place), [&](std::uint32_t known) { return cells[known].place == place; });
    if (at == cells.size()) cells.push_back({.place = place, .weight = row.total / row.samples});
    Cell& cell = cells[at];
    cell.total += row.total;
    cell.weights_differ = cell.weights_differ || row.total != row.samples * cell.weight;
    ++cell.rows_left;
    members.emplace_back(&row, at);
  }
  for (Cell& cell : cells) cell.carry = cell.phase = mix(mix(cell.place, cell.total), cell.rows_left) % step;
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
