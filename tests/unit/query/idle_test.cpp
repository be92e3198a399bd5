// SPDX-License-Identifier: GPL-2.0-or-later
// Idle CPUs in stores that have them under [kernel], and events that no sample stands for.
#include "unit/catch.h"
#include "unit/store/made_up.h"

namespace made_up {
namespace {

Samples on_idle_cpu(const std::string& function, std::uint64_t count, std::vector<std::string> callers = {}) {
  return {.function = function,
          .count = count,
          .module = "[kernel]",
          .process = "[idle]",
          .pid = 0,
          .mode = Mode::kernel,
          .context = Context::idle,
          .callers = std::move(callers)};
}

void record_beside_work(const std::string& dir, std::vector<Samples> samples, const char* source = "perf") {
  samples.push_back({.count = 100});
  Window window = window_of(kMidnight, samples);
  for (Task& task : window.tasks) {
    if (task.pid == 0) task.cgroup = task.container = "";
  }
  Run run = run_at(kMidnight);
  run.source = source;
  Window later = window;
  later.from += kMinute;
  later.counts.clear();
  record(dir, {window, later}, run);
}

void roll_up(const std::string& dir) {
  store::Writer writer(dir, {.keep_windows = 0, .keep_minutes = 0}, kMidnight);
  writer.begin_run(run_at(kMidnight + 3 * kHour));
  writer.append(window_of(kMidnight + 3 * kHour, {{.count = 0}}));
  maintain(writer, kMidnight + 3 * kHour + kWindow);
}

Sums with_idle(const std::string& dir, const std::vector<std::string>& by) {
  return samples_of(profile_of({.dirs = {dir}, .filter = {.idle = true}}, {.by = by}));
}

}  // namespace

TEST_CASE("an idle CPU's interrupts are told by their stacks, in every view and after a roll-up") {
  const TempDir dir;
  record_beside_work(
      dir.path(),
      {on_idle_cpu("pv_native_safe_halt", 800, {"default_idle", "do_idle"}),
       on_idle_cpu("ktime_get", 40, {"tick_nohz_idle_exit", "do_idle"}),
       on_idle_cpu("ktime_get", 20, {"__do_softirq", "asm_common_interrupt", "default_idle", "do_idle"}),
       on_idle_cpu("ktime_get", 3, {"el1h_64_irq", "__do_softirq", "el1h_64_irq", "default_idle_call"})});
  const bool rolled = GENERATE(false, true);
  if (rolled) roll_up(dir.path());
  const query::Profile modules = profile_by(dir.path(), {"module"});
  CHECK((modules.overview.coarsest != RollupLevel::window) == rolled);
  CHECK(samples_of(modules) == Sums{{"app", 100}, {"[kernel]", 23}});
  CHECK(modules.overview.events[0].unfiltered.total == 123'000);
  CHECK(modules.overview.events[0].idle.samples == 840);
  CHECK_FALSE(modules.inclusive);
  CHECK(samples_of(profile_by(dir.path(), {"function"})) ==
        Sums{{"app main", 100}, {"[kernel] ktime_get", 23}});
  CHECK(samples_of(profile_by(dir.path(), {"cpu"})) == Sums{{rolled ? "-" : "0", 123}});
  CHECK(stacks_of(dir.path()).size() == 3);
  CHECK(with_idle(dir.path(), {"process", "context", "module"}) ==
        Sums{{"app task app", 100},
             {"[idle] idle [idle]", 840},
             {"[interrupts] softirq [kernel]", 20},
             {"[interrupts] hardirq [kernel]", 3}});
  CHECK(with_idle(dir.path(), {"function"})["[idle] ktime_get"] == 40);
}

TEST_CASE("without stacks, idling is told by its function") {
  const std::string routine =
      GENERATE("native_safe_halt", "intel_idle_irq", "mwait_idle_with_hints.constprop.0", "poll_idle",
               "acpi_idle_do_entry", "cpuidle_enter_state", "default_idle_call", "cpu_do_idle",
               "finish_task_switch.isra.0", "?[kernel]");
  const TempDir dir;
  record_beside_work(dir.path(), {on_idle_cpu(routine, 800), on_idle_cpu("tcp_v4_rcv", 30),
                                  on_idle_cpu("select_idle_sibling", 7), on_idle_cpu("handle_softirqs", 5)});
  CHECK(with_idle(dir.path(), {"context", "module"}) ==
        Sums{{"task app", 100}, {"idle [idle]", 800}, {"unknown [kernel]", 37}, {"softirq [kernel]", 5}});
}

TEST_CASE("the module's word on a sample's context stands") {
  const TempDir dir;
  Samples interrupt = on_idle_cpu("ktime_get", 9);
  interrupt.context = Context::hardirq;
  record_beside_work(dir.path(), {on_idle_cpu("ktime_get", 70), interrupt}, "kmod");
  CHECK(with_idle(dir.path(), {"process", "module"}) ==
        Sums{{"app app", 100}, {"[idle] [idle]", 70}, {"[interrupts] [kernel]", 9}});
  CHECK(mentions(
      profile_of({.dirs = {dir.path()}, .filter = {.patterns = {{"module", {"[idle]"}}}}}).overview.warnings,
      "--idle"));
}

TEST_CASE("in a PID namespace, only the idle task's own code tells it from the processes outside") {
  const TempDir dir;
  std::vector<Samples> samples{on_idle_cpu("default_idle", 500), on_idle_cpu("finish_task_switch", 8)};
  for (Samples& each : samples) {
    each.process = "[unknown]";
    each.context = Context::unknown;
  }
  record_beside_work(dir.path(), samples);
  CHECK(samples_of(profile_by(dir.path(), {"process"})) == Sums{{"app", 100}, {"[unknown]", 8}});
}

TEST_CASE("what is unsampled counts in totals and shares, and is no sample") {
  const TempDir dir;
  const std::uint64_t sampled = GENERATE(0, 100);
  Window window =
      window_of(kMidnight, {{"?[unsampled]", 1, 300'000, "cycles", "[unsampled]"}, {"f", sampled}});
  window.modules[0].kind = ModuleKind::unsampled;
  window.counts[0].samples = 0;
  record(dir.path(), {window});
  for (const char* key : {"module", "function", "address"}) {
    const query::Profile profile = profile_by(dir.path(), {key});
    const query::EventOverview& event = profile.overview.events.at(0);
    const Amount& row = profile.rows.at(0).figures[0].amount;
    CHECK(joined(profile.rows[0].labels).starts_with("[unsampled]"));
    CHECK(std::tuple(row.samples, event.amount.samples, event.unfiltered.samples) ==
          std::tuple(0, sampled, sampled));
    CHECK(event.unnamed.empty());
    const query::Share share = query::share_of(row, event.amount);
    CHECK(share.value == (sampled == 0 ? 1 : 0.75));
    CHECK((share.low <= share.value && share.value <= share.high));
  }
  CHECK(totals_of(profile_by(dir.path(), {"cpu", "mode"}))["[unsampled] [unsampled]"] == 300'000);
  CHECK(totals_of(profile_by(dir.path(), {"time"})).begin()->second == 300'000 + 1000 * sampled);
}

}  // namespace made_up
