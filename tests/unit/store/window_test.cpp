// SPDX-License-Identifier: GPL-2.0-or-later
// Seeded windows in which every field is used: merged, packed, and read through each kind of Scan.

#include "store/memory_scan.h"
#include "store/raw/packed_window.h"
#include "store/raw/raw_fields.h"
#include "store/raw/raw_writer.h"
#include "unit/catch.h"
#include "unit/store/random_windows.h"

namespace made_up {
namespace {

template <typename Counters>
void count_some(Counters& counters, Dice& dice) {
  each_counter<Counters>([&]<typename Value>(const CounterField<Counters, Value>& field) {
    if constexpr (std::is_same_v<Value, Losses>) {
      for (std::uint64_t& lost : counters.*field.member) lost += 1 + dice.below(9);
    } else {
      counters.*field.member += static_cast<Value>(1 + dice.below(9));
    }
  });
}

/// Names one of the functions that lack a name, as a runtime's map would.
void name_one_late(Window& window, Dice& dice) {
  const std::string name = dice.name("?f", 5);
  const Samples samples{.function = name, .module = "lib0", .build = "lib0"};
  Window scrap;
  add_frame(scrap, samples, name);
  Function late = scrap.functions[0];
  late.name = dice.name("late", 100);
  late.named = true;
  for (Function& function : window.functions) {
    if (function.named || function.name != name || window.modules[function.module].name != "lib0") continue;
    function.name = late.name;
    function.named = true;
  }
  late.module = static_cast<std::uint32_t>(window.modules.size());
  window.modules.push_back(scrap.modules[0]);
  window.late_names.push_back(late);
}

/// Tells the frame of an offset that an earlier window held in a pending module.
void add_late_frame(Window& window, Dice& dice) {
  const std::uint32_t frame = add_frame(window, {.module = "lib1", .build = "lib1"}, dice.name("f", 5));
  window.late_frames.push_back({static_cast<std::uint32_t>(window.modules.size()), window.frames[frame]});
  window.modules.push_back({ModuleKind::file, dice.name("inode:", 9), "lib1", "/lib1", "", true});
}

/// Lets a window go on for one more second. What happens in it depends on `seed` alone.
void sample_a_second(Window& window, std::uint64_t seed) {
  Dice dice(seed);
  const WallTime now = window.from + window.duration;
  window.duration += kSecond;
  window.events.resize(2);
  for (EventSpan& event : window.events) {
    event.kind = {&event == window.events.data() ? "cycles" : "loads", "what it counts", Unit::count, 0,
                  static_cast<std::uint32_t>(1000 - dice.below(3))};
    event.active += kSecond / 2;
    count_some(event.counters, dice);
  }
  count_some(window.counters, dice);
  window.cpu_times.resize(std::max<std::size_t>(window.cpu_times.size(), 1 + dice.below(3)));
  for (std::uint32_t cpu = 0; cpu < window.cpu_times.size(); ++cpu) window.cpu_times[cpu].cpu = cpu;
  for (const auto part : {&CpuTime::user, &CpuTime::kernel, &CpuTime::idle})
    window.cpu_times[0].*part += static_cast<Nanos>(dice.below(100));
  window.markers.push_back({now + 1, dice.name("mark", 3), std::int64_t{-5}, 1, 2, dice.below(2) == 0});
  window.markers.push_back({now + 2, "note", dice.name("text", 9)});
  window.gaps.push_back({now, kMillisecond, dice.name("reason", 3)});
  name_one_late(window, dice);
  add_late_frame(window, dice);
  add_notes(window.notes, {dice.name("note", 3)});

  for (Samples samples : dice.samples(60, 5, true)) {
    samples.build = samples.module;
    window.tasks.push_back({samples.pid, samples.pid, samples.process, "worker", "/", samples.container});
    Count count{{static_cast<std::uint32_t>(window.tasks.size() - 1),
                 add_frame(window, samples, samples.function), add_stack(window, samples), samples.cpu,
                 static_cast<std::uint16_t>(dice.below(2)), samples.mode, samples.context},
                samples.count,
                samples.count * samples.weight};
    window.counts.push_back(count);
    count.key.stack = kNoStack;
    window.operations.push_back({count, Outcome::predicted, add_frame(window, samples, "target")});
    window.operations.push_back({count, Outcome::l2, 0, dice.below(4) * 64, 1 + dice.below(99)});
  }
}

/// Some seconds, cut into pieces and as one window.
struct Seconds {
  explicit Seconds(std::uint64_t seed) {
    for (Nanos second = 0; second < 6; ++second) {
      const WallTime from = kMidnight + second * kSecond;
      sample_a_second(pieces.emplace_back(Window{from, from}), seed * 100 + second);
      sample_a_second(whole, seed * 100 + second);
    }
    run.sees_branches = run.sees_loads = true;
  }

  Run run = run_at(kMidnight);
  std::vector<Window> pieces;
  Window whole{kMidnight, kMidnight};
};

void write_stream(const std::string& path, const Run& run, const std::vector<Window>& windows) {
  raw::Writer writer(path);
  writer.begin(run);
  for (const Window& window : windows) {
    std::vector<SampleRow> rows;
    for (std::uint32_t index = 0; index < window.counts.size(); ++index) {
      const Count& count = window.counts[index];
      rows.insert(rows.end(), count.samples, {.weight = count.total / count.samples, .count = index});
    }
    writer.write(window, rows);
  }
  writer.finish();
}

query::Profile profile_in(const std::shared_ptr<store::Scan>& scan, const query::Breakdown& breakdown) {
  query::History history({}, kMidnight + kDay, scan);
  query::Profile profile = query::make_profile(history, breakdown);
  history.add_markers(profile.overview, SIZE_MAX);
  return profile;
}

/// Compares all but the samples' keys with the window that was never cut.
void check_overview(const query::Overview& overview, const Window& whole) {
  CHECK((overview.from == whole.from && overview.to == whole.from + whole.duration));
  CHECK((overview.runs.size() == 1 && overview.runs[0].stored.ended == overview.to));
  CHECK(overview.counters == whole.counters);
  CHECK(overview.markers == whole.markers);
  CHECK(std::ranges::equal(overview.gaps, whole.gaps, {}, &query::HostGap::gap));
  CHECK(std::ranges::equal(overview.cpu_times, whole.cpu_times, {}, &query::HostCpuTime::time));
  REQUIRE(overview.events.size() == 2);
  for (std::size_t event = 0; event < 2; ++event) {
    CHECK(static_cast<const EventCounters&>(overview.events[event]) == whole.events[event].counters);
    CHECK(overview.events[event].active_seconds == 3);
  }
}

Sums totals_by_function(const Window& window) {
  Sums totals;
  for (const Count& count : window.counts) {
    const Function& function = window.functions[window.frames[count.key.frame].function];
    if (count.key.event == 0)
      totals[window.modules[function.module].name + " " + function.name] += count.total;
  }
  return totals;
}

}  // namespace

TEST_CASE("merged pieces equal the window that was never cut, in every field") {
  Seconds seconds(GENERATE(range(0, 20)));
  raw::each_field(seconds.whole, [](std::string_view name, const auto& member) {
    INFO(name << " is not exercised");
    CHECK(member != std::remove_cvref_t<decltype(member)>{});
  });
  Window merged{kMidnight, kMidnight};
  for (const Window& piece : seconds.pieces) merge(merged, piece);
  CHECK(merged == seconds.whole);
}

TEST_CASE("a packed window comes back whole, and one that is cut short is refused") {
  Seconds seconds(GENERATE(range(0, 3)));
  for (Count& count : seconds.whole.counts) count.squares = count.samples > 1 ? 1.5e20 : 0;
  const std::string packed = raw::pack_window(seconds.run, seconds.whole);
  const auto [run, window] = raw::unpack_window(packed);
  CHECK(window == seconds.whole);
  CHECK((run.host == "alpha" && run.started == kMidnight && run.sees_loads));
  CHECK_THROWS_AS(raw::unpack_window(packed.substr(0, packed.size() - 1)), store::Damaged);
}

TEST_CASE("a store, a raw stream and memory give the same answers") {
  const Seconds seconds(GENERATE(range(0, 3)));
  const TempDir dir;
  record(dir.path(), seconds.pieces, seconds.run);
  write_stream(dir.path() + "/stream", seconds.run, seconds.pieces);
  const auto memory = std::make_shared<store::MemoryScan>();
  for (const Window& piece : seconds.pieces) memory->add(seconds.run, piece);
  memory->end_run();

  const std::shared_ptr<store::Scan> local = store::open_scan(dir.path());
  const std::shared_ptr<store::Scan> stream = store::open_scan(dir.path() + "/stream");
  for (const std::shared_ptr<store::Scan>& scan : {local, stream, std::shared_ptr<store::Scan>(memory)}) {
    const query::Profile functions = profile_in(scan, {.by = {"function"}});
    CHECK(totals_of(functions) == totals_by_function(seconds.whole));
    check_overview(functions.overview, seconds.whole);
    std::vector<WallTime> marks;
    for (const Marker& marker : seconds.whole.markers) {
      if (marker.trusted && marker.name == "mark0") marks.push_back(marker.time);
    }
    CHECK(scan->marks("mark0") == marks);
    CHECK(std::ranges::count(scan->mark_names(), "mark0") == (marks.empty() ? 0 : 1));
  }
  using Keys = std::vector<std::string>;
  for (const Keys& keys : {Keys{"container", "process", "module"}, Keys{"address", "tid", "cpu", "mode"},
                           Keys{"function"}, Keys{"branch"}, Keys{"data", "level"}}) {
    const query::Breakdown by{.by = keys, .totals = query::Totals::beside};
    const query::Profile expected = profile_in(local, by);
    for (const query::Profile& profile : {profile_in(stream, by), profile_in(memory, by)}) {
      for (std::size_t event = 0; event < 2; ++event) {
        CHECK(totals_of(profile, event) == totals_of(expected, event));
        CHECK(samples_of(profile, event) == samples_of(expected, event));
      }
      const auto inclusive = [](const query::Row& row) { return row.figures[0].inclusive.total; };
      CHECK(std::ranges::equal(profile.rows, expected.rows, {}, inclusive, inclusive));
    }
  }
}

TEST_CASE("a merged window is stored with the names that came late, and with its counters when rolled up") {
  const Seconds seconds(GENERATE(range(0, 3)));
  Window merged = seconds.pieces[3];
  for (const std::size_t piece : {4, 5}) merge(merged, seconds.pieces[piece]);
  const TempDir dir;
  store::Writer writer(dir.path(), {}, kMidnight);
  writer.begin_run(seconds.run);
  for (const Window& window : {seconds.pieces[0], seconds.pieces[1], seconds.pieces[2], merged})
    REQUIRE(writer.append(window));
  writer.end_run();
  maintain(writer, kMidnight + 8 * kDay);

  const query::Profile profile = profile_by(dir.path(), {"function"});
  CHECK(profile.overview.coarsest == RollupLevel::hour);
  CHECK(totals_of(profile) == totals_by_function(seconds.whole));
  check_overview(profile.overview, seconds.whole);
}

TEST_CASE("memory keeps the newest windows, and the names of no others") {
  const auto memory = std::make_shared<store::MemoryScan>(2 * kWindow);
  for (int index = 0; index < 5; ++index) {
    memory->add(run_at(kMidnight),
                window_of(kMidnight + index * kWindow, {{"only_" + std::to_string(index)}, {"always"}}));
  }
  CHECK(samples_of(profile_in(memory, {.by = {"function"}})) ==
        Sums{{"app always", 2}, {"app only_3", 1}, {"app only_4", 1}});
  CHECK_THROWS(memory->function(1));
}

}  // namespace made_up
