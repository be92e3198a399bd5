// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/codec/codec.h"

#include <array>
#include <numeric>

namespace pmc::store {
namespace {

enum RunColumn : std::uint8_t { kRunFacts, kRunMissing, kRunNotes, kRunColumns };
enum StatsColumn : std::uint8_t { kFacts, kEvents, kCpus, kGaps, kLaterCounters, kNotes, kStatsColumns };

/// By their bits. The next bit says that the run was replayed.
constexpr std::array kRunFlags{&Run::sees_interrupts, &Run::sees_preemption, &Run::sees_branches,
                               &Run::sees_loads};
constexpr std::array kCpuParts{&CpuTime::user, &CpuTime::kernel, &CpuTime::idle};
/// So many counters stand with each event, where there is no room for more.
constexpr std::size_t kFirstCounters = 3;

void transfer_all(auto& column, auto&... values) {
  (transfer(column, values), ...);
}

/// A list fills the rest of its column. `fields` ties the fields of an item.
void transfer_list(auto& column, auto& items, const auto& fields) {
  const auto transfer_item = [&](auto&... values) { transfer_all(column, values...); };
  if constexpr (requires { column.at_end(); }) {
    while (!column.at_end()) std::apply(transfer_item, fields(items.emplace_back()));
  } else {
    for (const auto& item : items) std::apply(transfer_item, fields(item));
  }
}

/// A counter that is newer than the store stays 0.
void transfer_counter(auto& column, auto& value) {
  if constexpr (requires { column.at_end(); }) {
    if (column.at_end()) return;
  }
  transfer(column, value);
}

void transfer_run(auto& columns, auto& run, std::uint64_t& flags) {
  transfer_all(columns[kRunFacts], run.started, run.host, run.boot_id, run.kernel, run.cpu, run.source,
               run.backend, run.reason, run.scope, flags);
  transfer_list(columns[kRunMissing], run.missing,
                [](auto& event) { return std::tie(event.name, event.reason); });
  transfer_list(columns[kRunNotes], run.notes, [](auto& note) { return std::tie(note); });
}

/// The CPUs' times are in ticks.
void transfer_stats(auto& columns, auto& stats, Nanos& tick) {
  transfer_all(columns[kFacts], stats.duration, stats.windows, stats.markers);
  each_counter<WindowCounters>(
      [&](const auto& field) { transfer_counter(columns[kFacts], stats.counters.*field.member); });
  transfer_list(columns[kEvents], stats.events, [](auto& event) {
    return std::tie(event.event, event.active, event.counters.throttled, event.counters.late,
                    event.counters.lost);
  });
  // Each later counter follows the last, with its value for every event.
  std::size_t place = 0;
  each_counter<EventCounters>([&](const auto& field) {
    if (place++ < kFirstCounters) return;
    for (auto& event : stats.events) transfer_counter(columns[kLaterCounters], event.counters.*field.member);
  });
  transfer(columns[kCpus], tick);
  transfer_list(columns[kCpus], stats.cpu_times,
                [](auto& time) { return std::tie(time.cpu, time.user, time.kernel, time.idle); });
  transfer_list(columns[kGaps], stats.gaps,
                [](auto& gap) { return std::tie(gap.from, gap.duration, gap.reason); });
  transfer_list(columns[kNotes], stats.notes, [](auto& note) { return std::tie(note); });
}

void each_cpu_part(WindowStats& stats, const auto& use) {
  for (CpuTime& time : stats.cpu_times) {
    for (const auto part : kCpuParts) use(time.*part);
  }
}

}  // namespace

std::string encode_run(const StoredRun& stored) {
  std::uint64_t flags = stored.replayed ? 1U << kRunFlags.size() : 0;
  for (std::size_t bit = 0; bit < kRunFlags.size(); ++bit)
    flags |= stored.run.*kRunFlags[bit] ? 1U << bit : 0;
  std::array<Column, kRunColumns> columns;
  transfer_run(columns, stored.run, flags);
  std::string blob;
  add_section(blob, Tag::run, columns);
  return blob;
}

StoredRun decode_run(std::string_view blob) {
  const Section section(blob, Tag::run);
  section.require();
  auto columns = section.columns<kRunColumns>();
  StoredRun stored;
  std::uint64_t flags = 0;
  transfer_run(columns, stored.run, flags);
  for (std::size_t bit = 0; bit < kRunFlags.size(); ++bit)
    stored.run.*kRunFlags[bit] = (flags >> bit & 1U) != 0;
  stored.replayed = (flags >> kRunFlags.size() & 1U) != 0;
  return stored;
}

std::string encode_summary(const Summary& summary) {
  // The kernel accounts in ticks, so the CPUs' times have a large common divisor.
  WindowStats stats = summary.stats;
  Nanos tick = 0;
  each_cpu_part(stats, [&](Nanos time) { tick = std::gcd(tick, time); });
  if (tick != 0) each_cpu_part(stats, [&](Nanos& time) { time /= tick; });
  std::array<Column, kStatsColumns> columns;
  transfer_stats(columns, stats, tick);
  std::string blob;
  std::size_t used = kStatsColumns;
  while (used > kLaterCounters && columns.at(used - 1).bytes().empty()) --used;
  add_section(blob, Tag::stats, std::span(columns).first(used));
  encode_groups(blob, Tag::modules, summary.groups);
  return blob;
}

Summary decode_summary(std::string_view blob) {
  const Section section(blob, Tag::stats);
  section.require();
  auto columns = section.columns<kStatsColumns>();
  Summary summary{.groups = decode_groups(blob, Tag::modules)};
  Nanos tick = 0;
  transfer_stats(columns, summary.stats, tick);
  each_cpu_part(summary.stats,
                [&](Nanos& time) { time = static_cast<Nanos>(static_cast<std::uint64_t>(time) * tick); });
  return summary;
}

std::string encode_detail(const Detail& detail) {
  std::string blob;
  encode_groups(blob, Tag::functions, detail.groups, detail.steps);
  if (!detail.rows.empty()) encode_rows(blob, detail);
  if (!detail.stacks.nodes.empty()) encode_stacks(blob, detail);
  if (!detail.operations.empty()) encode_operations(blob, detail);
  if (!detail.instructions.empty()) encode_instructions(blob, detail);
  return blob;
}

Detail decode_detail(std::string_view blob, Depth depth) {
  Detail detail;
  detail.groups = decode_groups(blob, Tag::functions, &detail.steps);
  if (depth == Depth::stacks_or_groups && !has_section(blob, Tag::stacks)) return detail;
  if (depth >= Depth::rows) decode_rows(blob, detail);
  if (depth >= Depth::rows && depth != Depth::stacks_or_groups) decode_instructions(blob, detail);
  if (depth >= Depth::operations) decode_operations(blob, detail);
  if (depth >= Depth::stacks && depth != Depth::operations) decode_stacks(blob, detail);
  return detail;
}

}  // namespace pmc::store
