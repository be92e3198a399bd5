// SPDX-License-Identifier: GPL-2.0-or-later
// What lay where in the kernel, and when. Modules come and go without a side-band record, so this
// is pieced together from frequent looks at /proc/modules, and knows how sure it is.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "code/tables/kallsyms.h"
#include "collect/naming/image.h"
#include "collect/process/kernel_modules.h"

namespace pmc::collect {

/// One thread at a time calls look(), and any may call the rest.
class KernelHistory {
 public:
  KernelHistory();

  /// Notes the modules that came or went; unless `thorough`, only if the kernel has sent a uevent.
  void look(bool thorough);
  /// Reads /proc/kallsyms if something has no symbols yet.
  void read_symbols();

  /// A record announced code at `start`: /proc/kallsyms says nothing of what lay there before.
  void note_generated(std::uint64_t start, Nanos time);
  /// Such records were lost after `time`.
  void forget_generated(Nanos time);

  /// The frame for what lay at `address` throughout the time from `from` to `to`.
  Frame name(std::uint64_t address, Nanos from, Nanos to, FrameWriter& writer);

  std::atomic<std::uint64_t> text_start = 0;
  std::atomic<std::uint64_t> text_end = 0;
  std::atomic<bool> hidden = false;
  /// Nothing changed between these two times. Read `quiet_until` first.
  std::atomic<Nanos> quiet_from = 0;
  std::atomic<Nanos> quiet_until = 0;

 private:
  static constexpr Nanos kStill = INT64_MAX;

  /// One load of a module, or the generated code that /proc/kallsyms showed at one time.
  struct Region {
    Module module;
    std::optional<process::LoadedModule> loaded;
    Nanos maybe_from = 0;
    Nanos sure_from = 0;
    Nanos sure_until = kStill;
    Nanos maybe_until = kStill;
    bool has_symbols = false;
    symbols::SymbolTable functions;
  };
  struct Finding;

  void note_changes(const std::vector<process::LoadedModule>& modules, std::uint64_t uevents, Nanos began);
  void add_generated(symbols::KernelSymbols& read, Nanos began);
  [[nodiscard]] std::optional<Finding> find_in(const Region& region, std::uint64_t address) const;
  Frame name_in_core(std::uint64_t address, FrameWriter& writer);

  // Only for the thread that looks.
  std::vector<process::LoadedModule> modules_;
  std::uint64_t uevents_ = 0;
  Nanos listed_ = 0;  ///< When the modules were last listed.
  bool has_core_ = false;

  std::mutex mutex_;
  Module kernel_;
  symbols::SymbolTable core_;
  std::pair<std::uint64_t, std::string> last_named_;  ///< By its start. Names lie in scratch space.
  std::vector<Region> regions_;
  std::map<std::uint64_t, Nanos> announced_;
  Nanos generated_from_ = 0;
  Nanos generated_read_ = kStill;
};

/// Each function that the kernel generates is a module of its own, shown as [bpf] or [trampoline].
Module describe_generated(const std::string& function);

}  // namespace pmc::collect
