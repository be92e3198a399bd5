// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/model/idle.h"

#include <algorithm>
#include <array>

#include "base/text/pattern.h"

namespace pmc {
namespace {

// The names are those of Linux 4.19 and later, on x86 and arm64.

constexpr auto kSoftirqEntries =
    std::to_array<std::string_view>({"handle_softirqs", "__do_softirq", "__softirqentry_text_start",
                                     "do_softirq*", "net_rx_action", "net_tx_action", "run_timer_softirq"});

constexpr auto kHardirqEntries = std::to_array<std::string_view>(
    {"*sysvec_*", "*common_interrupt", "*apic_timer_interrupt", "*reschedule_interrupt",
     "*call_function*_interrupt", "do_IRQ", "ret_from_intr", "*_do_upcall", "el1_irq", "el1_interrupt",
     "el1h_64_irq*", "gic_handle_irq", "*handle_irq_event*", "irq_enter*", "*irq_exit*",
     "hrtimer_interrupt"});

constexpr auto kIdleOnly = std::to_array<std::string_view>({"do_idle",
                                                            "cpu_startup_entry",
                                                            "cpu_idle_poll",
                                                            "schedule_idle",
                                                            "call_cpuidle*",
                                                            "cpuidle_enter*",
                                                            "cpuidle_idle_call",
                                                            "__cpuidle_text_start",
                                                            "default_idle*",
                                                            "default_enter_idle",
                                                            "arch_cpu_idle*",
                                                            "*safe_halt*",
                                                            "native_halt",
                                                            "pvm_halt*",
                                                            "tdx_halt",
                                                            "poll_idle",
                                                            "mwait_idle*",
                                                            "intel_idle*",
                                                            "__intel_idle*",
                                                            "amd_e400_idle",
                                                            "acpi_idle_*",
                                                            "acpi_processor_ffh_*_enter",
                                                            "io_idle",
                                                            "cpu_do_idle",
                                                            "*psci_enter_*idle_state",
                                                            "psci_cpu_suspend*",
                                                            "cpu_suspend*",
                                                            "arm_enter_idle_state"});

constexpr auto kIdleToo = std::to_array<std::string_view>({"cpuidle_*",
                                                           "tick_nohz_*",
                                                           "__tick_nohz_idle_*",
                                                           "menu_*",
                                                           "teo_*",
                                                           "ladder_*",
                                                           "haltpoll_*",
                                                           "ct_idle_*",
                                                           "ct_kernel_*",
                                                           "rcu_idle_*",
                                                           "rcu_eqs_*",
                                                           "sched_idle_set_state",
                                                           "nohz_run_idle_balance",
                                                           "tick_check_broadcast_expired",
                                                           "finish_task_switch",
                                                           "__schedule",
                                                           "__sched_text_start",
                                                           "__switch_to*",
                                                           "local_clock_noinstr",
                                                           "arch_local_irq_enable",
                                                           "*_hypercall_sched_op",
                                                           "xen_hypercall_pv"});

bool is_among(std::span<const std::string_view> patterns, std::string_view name) {
  return std::ranges::any_of(patterns,
                             [&](std::string_view each) { return text::matches_pattern(each, name); });
}

}  // namespace

Module idle_module() {
  return {ModuleKind::idle, "idle", kIdleName};
}

Clue clue_in(std::string_view function, bool named) {
  if (!named) return Clue::unnamed;
  const std::string_view name = function.substr(0, function.find('.'));  // Without ".isra.0" and the like.
  if (is_among(kSoftirqEntries, name)) return Clue::softirq;
  if (is_among(kHardirqEntries, name)) return Clue::hardirq;
  if (is_among(kIdleOnly, name)) return Clue::idle_only;
  return is_among(kIdleToo, name) ? Clue::idle_too : Clue::none;
}

Context context_by_clues(Context told, std::span<const Clue> clues) {
  // Softirqs run as an interrupt returns, and interrupts land on softirqs: the innermost is running.
  for (const Clue clue : clues) {
    if (clue == Clue::softirq) return Context::softirq;
    if (clue == Clue::hardirq) return Context::hardirq;
  }
  // An interrupt's entry may be among folded callers, so those beyond them prove nothing.
  const auto folded = std::ranges::find(clues, Clue::folded);
  if (std::find(clues.begin(), folded, Clue::idle_only) != folded) return Context::idle;
  const bool likely_idle = clues.front() == Clue::idle_too || clues.front() == Clue::unnamed;
  return told == Context::idle && likely_idle ? Context::idle : Context::unknown;
}

}  // namespace pmc
