// SPDX-License-Identifier: GPL-2.0-or-later
// What waits need to know of the kernel's code at once, long before a window is named.
#pragma once

#include <string>
#include <vector>

#include "base/model/record.h"
#include "collect/waits/reasons.h"

namespace pmc::waits {

class KernelIndex {
 public:
  /// It knows nothing if the file hides its addresses.
  explicit KernelIndex(const std::string& path = "/proc/kallsyms");

  [[nodiscard]] bool empty() const { return by_name_.empty(); }
  [[nodiscard]] Clue clue_at(std::uint64_t address) const;
  /// The start of a function, or 0. Its size tells it from others of the same name.
  [[nodiscard]] std::uint64_t address_of(std::string_view function, std::uint32_t size = 0) const;

  /// Drops the hook's frames, and the scheduler's, which /proc leaves out too. So a wait has one stack,
  /// however it was taken, and that begins with the function that /proc/PID/wchan names.
  void trim(std::vector<std::uint64_t>& frames) const;

 private:
  struct Symbol {
    std::uint64_t start = 0;
    std::uint32_t size = 0;
    std::uint32_t name_hash = 0;
  };
  struct ClueRange {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    Clue clue = Clue::none;
  };

  std::vector<Symbol> by_name_;
  std::vector<ClueRange> clues_;  ///< Sorted.
  ClueRange scheduler_;           ///< The section of the functions that sleep.
};

/// Where a BPF program can run in the thread that a switch has brought onto the CPU.
struct SwitchPlaces {
  bool has_tracepoint = false;  ///< sched_exit_tp.
  std::string function;         ///< finish_task_switch, as the compiler has named it.
};

SwitchPlaces find_switch_places();

}  // namespace pmc::waits
