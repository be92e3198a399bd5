// SPDX-License-Identifier: GPL-2.0-or-later
// Rows split each group by instruction, thread, CPU and stack.
//
// Where an event's weights were rounded, its rows' totals are stored exactly, in steps. Elsewhere a
// group's exact total is cut into four parts for each sample, and a row stores how many parts it has.
// The cuts fall at an arbitrary phase, which makes the rounding unbiased, and rows with equal weights
// come back exactly. If a part would be large beside one of the rows, as when the sampling rate has
// changed, the rows of that group are spelled out. So are those beside a row without samples, and those
// in which parts would move weight from one thread to another.
#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "store/codec/codec.h"
#include "store/codec/weight_steps.h"

namespace pmc::store {
namespace {

enum RowColumn : std::uint8_t {
  kThreads,
  kThreadNames,
  kThreadCpus,
  kRowSamples,
  kRowParts,
  kFirstOffsets,
  kNextOffsets,
  kRowThreadCpus,
  kSpelledGroups,
  kSpelledRows,
  kOddRowTotals,
  kRowColumns
};

constexpr std::uint64_t kPartsPerSample = 4;
using Wide = __uint128_t;

/// The entries of one owner's threads are neighbours, so a row only says which of those it is.
struct ThreadCpuRange {
  std::size_t first = 0;
  std::size_t size = 0;
};

ThreadCpuRange thread_cpus_of(const Detail& detail, Id owner) {
  const auto found = std::ranges::equal_range(
      detail.thread_cpus, owner, {},
      [&](const ThreadCpu& thread_cpu) { return detail.threads[thread_cpu.thread].owner; });
  return {static_cast<std::size_t>(found.begin() - detail.thread_cpus.begin()), found.size()};
}

void put_thread_cpus(std::span<Column> columns, const Detail& detail) {
  Thread last;
  for (const Thread& thread : detail.threads) {
    columns[kThreads].put(thread.owner - last.owner);
    columns[kThreads].put_signed(std::uint64_t{thread.pid} - last.pid);
    columns[kThreads].put_signed(std::uint64_t{thread.tid} - thread.pid);
    columns[kThreadNames].put_text(thread.name);
    last = thread;
  }
  std::uint32_t thread = 0;
  for (const ThreadCpu& thread_cpu : detail.thread_cpus) {
    columns[kThreadCpus].put(thread_cpu.thread - std::exchange(thread, thread_cpu.thread));
    columns[kThreadCpus].put(thread_cpu.cpu);
  }
}

void get_thread_cpus(const Section& section, Detail& detail) {
  ColumnReader names = section.column(kThreadNames);
  Thread thread;
  for (ColumnReader threads = section.column(kThreads); !threads.at_end();) {
    thread.owner = checked_index(thread.owner + std::uint64_t{threads.get32()}, UINT32_MAX);
    thread.pid += static_cast<std::uint32_t>(threads.get_signed());
    thread.tid = thread.pid + static_cast<std::uint32_t>(threads.get_signed());
    thread.name = names.get_text();
    detail.threads.push_back(thread);
  }
  ThreadCpu thread_cpu;
  for (ColumnReader thread_cpus = section.column(kThreadCpus); !thread_cpus.at_end();) {
    thread_cpu.thread =
        checked_index(thread_cpu.thread + std::uint64_t{thread_cpus.get32()}, detail.threads.size());
    thread_cpu.cpu = thread_cpus.get32();
    detail.thread_cpus.push_back(thread_cpu);
  }
}

/// Whether a part is at most three quarters of each row's standard error.
bool parts_are_fine_enough(const Amount& group, std::span<const Row> rows) {
  const double part = static_cast<double>(group.total) / static_cast<double>(group.samples * kPartsPerSample);
  return std::ranges::all_of(rows, [&](const Row& row) {
    const auto total = static_cast<double>(row.total);
    return 9 * total * total >= 16 * part * part * static_cast<double>(row.samples);
  });
}

bool parts_keep_threads_exact(const Detail& detail, const Amount& group, std::span<const Row> rows) {
  if (detail.thread_cpus.empty()) return true;
  const auto thread_of = [&](const Row& row) { return detail.thread_cpus[row.thread_cpu].thread; };
  const std::uint64_t weight = group.total / group.samples;
  return std::ranges::all_of(rows, [&](const Row& row) { return row.total == row.samples * weight; }) ||
         std::ranges::all_of(rows, [&](const Row& row) { return thread_of(row) == thread_of(rows.front()); });
}

void put_amounts(std::span<Column> columns, const Amount& group, std::span<const Row> rows,
                 std::uint64_t step) {
  const std::uint64_t parts = group.samples * kPartsPerSample;
  const Wide phase = Wide{group.total * 0x9E3779B97F4A7C15U} * group.total >> 64U;
  std::uint64_t samples_left = group.samples;
  std::uint64_t total_before = 0;
  std::uint64_t parts_before = 0;
  for (const Row& row : rows) {
    if (samples_left > 1) columns[kRowSamples].put(row.samples);
    samples_left -= row.samples;
    if (samples_left == 0) break;  // The last row takes what is left.
    if (step != 0) {
      put_in_steps(columns[kRowParts], columns[kOddRowTotals], step, row.samples, row.total);
      continue;
    }
    total_before += row.total;
    // Dividing is slow, and equal weights need none.
    const std::uint64_t even = parts_before + row.samples * kPartsPerSample;
    const Wide scaled = Wide{total_before} * parts + phase;
    std::uint64_t cut = group.total == 0 ? 0 : even;
    if (group.total != 0 && scaled - Wide{even} * group.total >= group.total)
      cut = static_cast<std::uint64_t>(scaled / group.total);
    columns[kRowParts].put_signed(cut - even);
    parts_before = cut;
  }
}

void spell_amounts(std::span<Column> columns, std::span<const Row> rows) {
  columns[kSpelledGroups].put(rows.front().group);
  columns[kSpelledRows].put(rows.size());
  for (const Row& row : rows) {
    columns[kSpelledRows].put(row.samples);
    columns[kSpelledRows].put(row.total);
  }
}

void put_places(std::span<Column> columns, ThreadCpuRange thread_cpus, std::span<const Row> rows) {
  std::uint64_t offset = 0;
  for (const Row& row : rows) {
    columns[&row == rows.data() ? kFirstOffsets : kNextOffsets].put(row.offset - offset);
    offset = row.offset;
    if (thread_cpus.size > 1) columns[kRowThreadCpus].put(row.thread_cpu - thread_cpus.first);
  }
}

/// A row has at least the squares that equal weights would give it. Only a row with several samples can have
/// more, so those share what the group has beyond that.
void share_squares(const Amount& group, std::span<Row> rows) {
  double least = 0;
  double of_several = 0;
  for (Row& row : rows) {
    const auto total = static_cast<double>(row.total);
    row.squares = row.samples == 0 ? 0 : total * total / static_cast<double>(row.samples);
    least += row.squares;
    if (row.samples > 1) of_several += row.squares;
  }
  if (least == 0) return;
  const bool to_several = group.squares > least && of_several > 0;
  const double factor = to_several ? 1 + (group.squares - least) / of_several : group.squares / least;
  for (Row& row : rows) row.squares *= to_several && row.samples == 1 ? 1 : factor;
}

class RowDecoder {
 public:
  explicit RowDecoder(const Section& section)
      : samples_(section.column(kRowSamples)),
        parts_(section.column(kRowParts)),
        first_offsets_(section.column(kFirstOffsets)),
        next_offsets_(section.column(kNextOffsets)),
        thread_cpus_(section.column(kRowThreadCpus)),
        spelled_groups_(section.column(kSpelledGroups)),
        spelled_rows_(section.column(kSpelledRows)),
        odd_totals_(section.column(kOddRowTotals)) {}

  void get_amounts(std::uint32_t index, const Amount& group, std::uint64_t step, std::vector<Row>& rows) {
    if (ColumnReader next = spelled_groups_; !next.at_end() && next.get() == index) {
      spelled_groups_ = next;
      get_spelled_amounts(index, group, rows);
      return;
    }
    if (group.samples == 0) throw_damaged("a group has no rows");
    const Wide parts = Wide{group.samples} * kPartsPerSample;
    std::uint64_t total_before = 0;
    std::uint64_t parts_before = 0;
    for (std::uint64_t left = group.samples; left > 0;) {
      const std::uint64_t samples = left > 1 ? samples_.get() : 1;
      if (samples == 0 || samples > left) throw_damaged("rows do not add up to their group");
      left -= samples;
      std::uint64_t cut = group.total;
      if (left > 0 && step != 0) {
        cut = total_before + get_in_steps(parts_, odd_totals_, step, samples);
      } else if (left > 0) {
        parts_before += samples * kPartsPerSample + parts_.get_signed();
        cut = static_cast<std::uint64_t>(Wide{group.total} * parts_before / parts);
      }
      if (parts_before > parts || cut < total_before || cut > group.total)
        throw_damaged("rows outweigh their group");
      rows.push_back({.group = index, .samples = samples, .total = cut - std::exchange(total_before, cut)});
    }
  }

  void get_places(ThreadCpuRange thread_cpus, std::span<Row> rows) {
    std::uint64_t offset = 0;
    for (Row& row : rows) {
      offset += (&row == rows.data() ? first_offsets_ : next_offsets_).get();
      row.offset = offset;
      row.thread_cpu =
          thread_cpus.first + checked_index(thread_cpus.size > 1 ? thread_cpus_.get() : 0, thread_cpus.size);
    }
  }

 private:
  void get_spelled_amounts(std::uint32_t index, Amount left, std::vector<Row>& rows) {
    for (std::uint64_t count = spelled_rows_.get(); count > 0; --count) {
      const Row row{.group = index, .samples = spelled_rows_.get(), .total = spelled_rows_.get()};
      if (row.samples > left.samples || row.total > left.total) throw_damaged("rows outweigh their group");
      if (row.samples == 0 && row.total == 0) throw_damaged("a count is empty");
      left.samples -= row.samples;
      left.total -= row.total;
      rows.push_back(row);
    }
    if (left.samples != 0 || left.total != 0) throw_damaged("rows do not add up to their group");
  }

  ColumnReader samples_;
  ColumnReader parts_;
  ColumnReader first_offsets_;
  ColumnReader next_offsets_;
  ColumnReader thread_cpus_;
  ColumnReader spelled_groups_;
  ColumnReader spelled_rows_;
  ColumnReader odd_totals_;
};

}  // namespace

void encode_rows(std::string& blob, const Detail& detail) {
  std::array<Column, kRowColumns> columns;
  put_thread_cpus(columns, detail);
  for (auto first = detail.rows.begin(); first != detail.rows.end();) {
    const auto end =
        std::find_if(first, detail.rows.end(), [&](const Row& row) { return row.group != first->group; });
    const Group& group = detail.groups[first->group];
    const std::uint64_t step = step_of(detail.steps, group.key.event);
    if (std::any_of(first, end, [](const Row& row) { return row.samples == 0; }) ||
        (step == 0 && (!parts_are_fine_enough(group.amount, {first, end}) ||
                       !parts_keep_threads_exact(detail, group.amount, {first, end})))) {
      spell_amounts(columns, {first, end});
    } else {
      put_amounts(columns, group.amount, {first, end}, step);
    }
    if (!detail.thread_cpus.empty())
      put_places(columns, thread_cpus_of(detail, group.key.owner), {first, end});
    first = end;
  }
  add_section(blob, Tag::rows, columns);
}

void decode_rows(std::string_view blob, Detail& detail) {
  const Section section(blob, Tag::rows);
  if (!section.found()) return;
  get_thread_cpus(section, detail);
  RowDecoder decoder(section);
  // Each row has a number there, but for the last of its group and those that are spelled out.
  detail.rows.reserve(detail.groups.size() + section.column(kRowParts).left());
  for (std::uint32_t index = 0; index < detail.groups.size(); ++index) {
    const Group& group = detail.groups[index];
    const std::size_t first = detail.rows.size();
    decoder.get_amounts(index, group.amount, step_of(detail.steps, group.key.event), detail.rows);
    share_squares(group.amount, std::span(detail.rows).subspan(first));
    if (!detail.thread_cpus.empty()) {
      decoder.get_places(thread_cpus_of(detail, group.key.owner), std::span(detail.rows).subspan(first));
    }
  }
}

}  // namespace pmc::store
