// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/codec/codec.h"

#include <array>
#include <numeric>

namespace pmc::store {
namespace {

enum RunColumn : std::uint8_t { kRunFacts, kRunMissing, kRunNotes, kRunColumns };
enum LedgerColumn : std::uint8_t {
  kStatsFacts,
  kStatsEvents,
  kStatsCpus,
  kStatsGaps,
  kLaterCounters,
  kStatsColumns
};

constexpr std::array kRunTexts{&Run::host,   &Run::boot_id, &Run::kernel, &Run::cpu,
                               &Run::source, &Run::backend, &Run::reason, &Run::scope};
constexpr std::array kCpuParts{&CpuTime::user, &CpuTime::kernel, &CpuTime::idle};

void put_counter(Column& column, std::uint64_t count) {
  column.put(count);
}
void put_counter(Column& column, Nanos time) {
  column.put_time(time);
}
void put_counter(Column& column, const Losses& losses) {
  column.put(losses.size());
  for (const std::uint64_t lost : losses) column.put(lost);
}

void get_counter(Cursor& column, std::uint64_t& count) {
  count = column.get();
}
void get_counter(Cursor& column, Nanos& time) {
  time = column.get_time();
}
void get_counter(Cursor& column, Losses& losses) {
  const std::uint64_t reasons = column.get();
  for (std::uint64_t reason = 0; reason < reasons; ++reason) known_loss(losses, reason) += column.get();
}

/// The counters that stand with each event. They have no room to grow, so all others are in kLaterCounters.
constexpr std::tuple kFirstCounters{&EventCounters::throttled, &EventCounters::late, &EventCounters::lost};

/// Calls `use` with one counter after the other, each for all events. So a new one only lengthens the column.
void each_later_counter(auto& events, const auto& use) {
  std::size_t place = 0;
  each_counter<EventCounters>([&](const auto& field) {
    if (place++ < std::tuple_size_v<decltype(kFirstCounters)>) return;
    for (auto& event : events) use(event.counters.*field.member);
  });
}

/// The kernel accounts in ticks, so the times have a large common divisor.
void put_cpu_times(Column& column, const std::vector<CpuTime>& times) {
  Nanos tick = 0;
  for (const CpuTime& time : times) {
    for (const auto part : kCpuParts) tick = std::gcd(tick, time.*part);
  }
  column.put_time(tick);
  for (const CpuTime& time : times) {
    column.put(time.cpu);
    for (const auto part : kCpuParts) column.put_time(tick == 0 ? 0 : time.*part / tick);
  }
}

std::vector<CpuTime> get_cpu_times(Cursor column) {
  std::vector<CpuTime> times;
  const std::uint64_t tick = column.get_signed();
  while (!column.at_end()) {
    CpuTime& time = times.emplace_back();
    time.cpu = column.get32();
    for (const auto part : kCpuParts) time.*part = static_cast<Nanos>(column.get_signed() * tick);
  }
  return times;
}

void encode_stats(std::string& blob, const WindowStats& stats) {
  std::array<Column, kStatsColumns> columns;
  columns[kStatsFacts].put_time(stats.duration);
  columns[kStatsFacts].put(stats.windows);
  columns[kStatsFacts].put(stats.markers);
  each_counter<WindowCounters>(
      [&](const auto& field) { put_counter(columns[kStatsFacts], stats.counters.*field.member); });
  for (const EventStats& event : stats.events) {
    Column& column = columns[kStatsEvents];
    column.put(event.event);
    column.put_time(event.active);
    std::apply([&](auto... member) { (put_counter(column, event.counters.*member), ...); }, kFirstCounters);
  }
  each_later_counter(stats.events, [&](const auto& value) { put_counter(columns[kLaterCounters], value); });
  put_cpu_times(columns[kStatsCpus], stats.cpu_times);
  for (const Gap& gap : stats.gaps) {
    columns[kStatsGaps].put_time(gap.from);
    columns[kStatsGaps].put_time(gap.duration);
    columns[kStatsGaps].put_text(gap.reason);
  }
  const bool later = !columns[kLaterCounters].bytes().empty();
  add_section(blob, Tag::stats, std::span(columns).first(later ? kStatsColumns : kLaterCounters));
}

WindowStats decode_stats(std::string_view blob) {
  const Section section(blob, Tag::stats);
  section.require();
  WindowStats stats;
  Cursor facts = section.column(kStatsFacts);
  stats.duration = facts.get_time();
  stats.windows = facts.get();
  stats.markers = facts.get();
  // A counter that is newer than the store stays 0.
  each_counter<WindowCounters>([&](const auto& field) {
    if (!facts.at_end()) get_counter(facts, stats.counters.*field.member);
  });
  for (Cursor events = section.column(kStatsEvents); !events.at_end();) {
    EventStats& event = stats.events.emplace_back(EventStats{events.get32(), events.get_time()});
    std::apply([&](auto... member) { (get_counter(events, event.counters.*member), ...); }, kFirstCounters);
  }
  Cursor later = section.column(kLaterCounters);
  each_later_counter(stats.events, [&](auto& value) {
    if (!later.at_end()) get_counter(later, value);
  });
  stats.cpu_times = get_cpu_times(section.column(kStatsCpus));
  for (Cursor gaps = section.column(kStatsGaps); !gaps.at_end();) {
    stats.gaps.push_back({gaps.get_time(), gaps.get_time(), std::string(gaps.get_text())});
  }
  return stats;
}

}  // namespace

std::string encode_run(const RunDescription& description) {
  const auto& [run, replayed] = description;
  std::array<Column, kRunColumns> columns;
  columns[kRunFacts].put_time(run.started);
  for (const auto text : kRunTexts) columns[kRunFacts].put_text(run.*text);
  columns[kRunFacts].put((run.sees_interrupts ? 1U : 0U) | (run.sees_preemption ? 2U : 0U) |
                         (run.sees_branches ? 4U : 0U) | (run.sees_loads ? 8U : 0U) | (replayed ? 16U : 0U));
  for (const MissingEvent& event : run.missing) {
    columns[kRunMissing].put_text(event.name);
    columns[kRunMissing].put_text(event.reason);
  }
  for (const std::string& note : run.notes) columns[kRunNotes].put_text(note);
  std::string blob;
  add_section(blob, Tag::run, columns);
  return blob;
}

RunDescription decode_run(std::string_view blob) {
  const Section section(blob, Tag::run);
  section.require();
  Run run;
  Cursor facts = section.column(kRunFacts);
  run.started = facts.get_time();
  for (const auto text : kRunTexts) run.*text = facts.get_text();
  const std::uint64_t sees = facts.get();
  run.sees_interrupts = (sees & 1U) != 0;
  run.sees_preemption = (sees & 2U) != 0;
  run.sees_branches = (sees & 4U) != 0;
  run.sees_loads = (sees & 8U) != 0;
  for (Cursor missing = section.column(kRunMissing); !missing.at_end();) {
    run.missing.push_back({std::string(missing.get_text()), std::string(missing.get_text())});
  }
  for (Cursor notes = section.column(kRunNotes); !notes.at_end();) run.notes.emplace_back(notes.get_text());
  return {std::move(run), (sees & 16U) != 0};
}

std::string encode_summary(const Summary& summary) {
  std::string blob;
  encode_stats(blob, summary.stats);
  encode_groups(blob, Tag::modules, summary.groups);
  return blob;
}

Summary decode_summary(std::string_view blob) {
  return {decode_stats(blob), decode_groups(blob, Tag::modules)};
}

std::string encode_detail(const Detail& detail) {
  std::string blob;
  encode_groups(blob, Tag::functions, detail.groups);
  if (!detail.rows.empty()) encode_rows(blob, detail);
  if (!detail.stacks.nodes.empty()) encode_stacks(blob, detail);
  if (!detail.operations.empty()) encode_operations(blob, detail);
  return blob;
}

Detail decode_detail(std::string_view blob, Depth depth) {
  Detail detail;
  detail.groups = decode_groups(blob, Tag::functions);
  if (depth == Depth::stacks_or_groups && !Section(blob, Tag::stacks).found()) return detail;
  if (depth >= Depth::rows) decode_rows(blob, detail);
  if (depth == Depth::operations) {
    decode_operations(blob, detail);
  } else if (depth >= Depth::stacks) {
    decode_stacks(blob, detail);
  }
  return detail;
}

}  // namespace pmc::store
