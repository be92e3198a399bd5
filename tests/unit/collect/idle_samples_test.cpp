// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/naming/idle_samples.h"

#include <map>

#include "unit/catch.h"

namespace pmc::collect {
namespace {

/// Samples of the idle task, as the perf source gives them.
class IdleTask {
 public:
  IdleTask() {
    tally_.window.modules = {{ModuleKind::kernel, "kernel:6.1", "[kernel]"}};
    tally_.window.events = {{.kind = {.name = "cpu-clock", .unit = Unit::nanoseconds}}};
    tally_.window.tasks = {{0, 0, "[idle]", "[idle]"}};
  }

  /// The sampled function comes first. An empty name is code that has none.
  void add(std::uint64_t samples, const std::vector<std::string>& stack, std::uint64_t address = 0) {
    Window& window = tally_.window;
    CountKey key{.frame = frame(stack.front(), address), .mode = Mode::kernel, .context = Context::idle};
    if (stack.size() > 1) {
      key.stack = window.stacks.size();
      window.stacks.emplace_back();
      for (std::size_t i = 1; i < stack.size(); ++i)
        window.stacks.back().frames.push_back(frame(stack[i], 0));
    }
    window.counts.push_back({key, samples, samples});
  }

  /// By the kernel's accounting. A sample stands for 1 ns.
  void set_idle_time(Nanos time) { tally_.window.cpu_times = {{.idle = time}}; }

  /// Samples by process, context and module.
  std::map<std::string, std::uint64_t> sorted(bool knows_contexts = false) {
    set_idle_apart(tally_, knows_contexts);
    const Window& window = tally_.window;
    std::map<std::string, std::uint64_t> sums;
    for (const Count& count : window.counts) {
      const Module& module =
          window.modules.at(window.functions.at(window.frames.at(count.key.frame).function).module);
      CHECK((module.kind == ModuleKind::idle) == (module.name == "[idle]"));
      sums[window.tasks.at(count.key.task).process + " " +
           kContextNames.at(static_cast<std::size_t>(count.key.context)) + " " + module.name] +=
          count.samples;
    }
    return sums;
  }

 private:
  std::uint32_t frame(const std::string& name, std::uint64_t address) {
    Window& window = tally_.window;
    window.frames.push_back({static_cast<std::uint32_t>(window.functions.size())});
    window.functions.push_back({.name = name.empty() ? "[kernel]" : name, .named = !name.empty()});
    tally_.locations.push_back({nullptr, address});
    return window.frames.size() - 1;
  }

  Tally tally_;
};

using IdleSums = std::map<std::string, std::uint64_t>;

}  // namespace

TEST_CASE("naming puts idling in [idle], and leaves the interrupts of an idle CPU in the kernel") {
  IdleTask task;
  task.add(900, {"default_idle_call", "do_idle"});
  task.add(50, {"ktime_get", "tick_nohz_idle_exit", "do_idle"});
  task.add(20, {"ktime_get", "handle_softirqs", "el1h_64_irq", "default_idle_call", "do_idle"});
  task.add(7, {"ktime_get", "asm_sysvec_apic_timer_interrupt", "intel_idle", "do_idle"});
  task.add(3, {"tcp_v4_rcv"});
  SECTION("by their code") {
    CHECK(task.sorted() == IdleSums{{"[idle] idle [idle]", 950},
                                    {"[interrupts] softirq [kernel]", 20},
                                    {"[interrupts] hardirq [kernel]", 7},
                                    {"[interrupts] unknown [kernel]", 3}});
  }
  SECTION("unless the source knows better") {
    CHECK(task.sorted(true) == IdleSums{{"[idle] idle [idle]", 980}});
  }
}

TEST_CASE("an idle routine that is in no list is found by the kernel's accounting") {
  IdleTask task;
  task.add(800, {"mystery"});
  task.add(100, {"tcp_v4_rcv"});
  SECTION("which says that the CPU was idle") {
    task.set_idle_time(790);
    CHECK(task.sorted() == IdleSums{{"[idle] idle [idle]", 800}, {"[interrupts] unknown [kernel]", 100}});
  }
  SECTION("unless a known routine has that time") {
    task.add(700, {"default_idle"});
    task.set_idle_time(700);
    CHECK(task.sorted() == IdleSums{{"[idle] idle [idle]", 700}, {"[interrupts] unknown [kernel]", 900}});
  }
  SECTION("or interrupts left the CPU no rest") {
    task.set_idle_time(10);
    CHECK(task.sorted() == IdleSums{{"[interrupts] unknown [kernel]", 900}});
  }
}

TEST_CASE("without the kernel's symbols, a CPU idles where its samples pile up") {
  constexpr std::uint64_t kText = 0xffffffff81000000;
  IdleTask task;
  task.add(600, {""}, kText + 0x10);
  task.add(100, {""}, kText + 0x90000);
  for (std::uint64_t place = 1; place <= 30; ++place) task.add(10, {""}, kText + place * 0x1000);
  CHECK(task.sorted() == IdleSums{{"[idle] idle [idle]", 700}, {"[interrupts] unknown [kernel]", 300}});
}

}  // namespace pmc::collect
