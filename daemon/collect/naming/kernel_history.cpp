// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/naming/kernel_history.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/os/clock.h"
#include "base/os/file.h"

namespace pmc::collect {
namespace {

constexpr std::uint64_t kModulePage = 4096;
constexpr std::size_t kMostRegions = 2048;
constexpr std::size_t kMostAnnounced = 65536;

constexpr const char* kAddressesHidden =
    "the kernel hides its addresses; sample as root, with `sysctl kernel.kptr_restrict=1` or lower";
constexpr const char* kKernelCodeUnknown =
    "this code was loaded or freed between two looks at the kernel; keep modules loaded for a second";

Module describe_module(const process::LoadedModule& loaded) {
  const std::string notes = "/sys/module/" + loaded.name + "/notes/.note.gnu.build-id";
  return {ModuleKind::kernel_module,
          symbols::identity_in_notes(notes, fmt::format("module:{}:{}", loaded.name, loaded.size)),
          "[" + loaded.name + "]", "", kKernelCodeUnknown};
}

bool is_listed(const std::vector<process::LoadedModule>& modules, const process::LoadedModule& module) {
  return std::ranges::find(modules, module) != modules.end();
}

}  // namespace

struct KernelHistory::Finding {
  Module module;
  Function function;
  std::uint64_t offset = 0;
};

KernelHistory::KernelHistory() {
  const std::string release = os::read_line("/proc/sys/kernel/osrelease");
  kernel_ = {ModuleKind::kernel, symbols::identity_in_notes("/sys/kernel/notes", "kernel:" + release),
             "[kernel]", "", kKernelCodeUnknown};
}

void KernelHistory::look(bool thorough) {
  const Nanos began = os::monotonic_now();
  const std::uint64_t uevents = process::uevent_count();
  if (!thorough && uevents == uevents_ && listed_ != 0) return;
  std::vector<process::LoadedModule> modules = process::loaded_modules();
  if (modules != modules_) note_changes(modules, process::uevent_count() - uevents_, began);
  modules_ = std::move(modules);
  uevents_ = uevents;
  listed_ = began;
  quiet_until = began;
}

void KernelHistory::note_changes(const std::vector<process::LoadedModule>& modules, std::uint64_t uevents,
                                 Nanos began) {
  const Nanos now = os::monotonic_now();
  std::vector<Region> arrivals;
  std::uint64_t explained = 0;
  for (const auto& module : modules) {
    if (is_listed(modules_, module)) continue;
    arrivals.push_back({.module = describe_module(module), .loaded = module, .maybe_from = listed_});
    explained += module.starting ? 0 : 1;
  }
  explained += std::ranges::count_if(
      modules_, [&](const auto& old) { return !old.starting && !is_listed(modules, old); });
  // A module that came and went unseen would have sent two more uevents. If none can have, the
  // time since the last look belongs to those that were seen.
  const bool none_unseen = listed_ == 0 || uevents <= explained + 1;

  const std::lock_guard lock(mutex_);
  for (Region& region : regions_) {
    if (!region.loaded || region.maybe_until != kStill || is_listed(modules, *region.loaded)) continue;
    region.maybe_until = now;
    region.sure_until = none_unseen ? now : listed_;
  }
  for (Region& region : arrivals) {
    region.sure_from = none_unseen ? listed_ : now;
    regions_.push_back(std::move(region));
  }
  while (regions_.size() > kMostRegions)
    regions_.erase(std::ranges::min_element(regions_, {}, &Region::maybe_until));
  std::erase_if(regions_, [began](const Region& region) { return region.maybe_until < began - kHour; });
  if (listed_ != 0) quiet_from = now;
}

void KernelHistory::read_symbols() {
  const auto lacks_symbols = [](const Region& region) {
    return region.maybe_until == kStill && !region.has_symbols;
  };
  std::unique_lock lock(mutex_);
  const bool wants_generated = generated_read_ == kStill;
  if (hidden || (has_core_ && !wants_generated && std::ranges::none_of(regions_, lacks_symbols))) return;
  lock.unlock();
  const Nanos began = os::monotonic_now();
  symbols::KernelSymbols read = symbols::read_kallsyms("/proc/kallsyms", !has_core_);
  const std::vector<process::LoadedModule> after = process::loaded_modules();
  if (wants_generated) add_generated(read, began);

  lock.lock();
  for (Region& region : regions_) {
    // The symbols are this load's only if it lasted through the reading.
    const auto same_load = [&](const process::LoadedModule& module) {
      return module.load == region.loaded->load && module.name == region.loaded->name &&
             module.base == region.loaded->base;
    };
    if (region.has_symbols || std::ranges::none_of(after, same_load)) continue;
    region.has_symbols = true;
    region.functions = {read.others[region.loaded->name], read.other_names};
  }
  if (std::exchange(has_core_, true)) return;
  core_ = std::move(read.core);
  text_start = read.text_start;
  text_end = read.text_end;
  hidden = read.text_start == 0;
  if (hidden) kernel_.unnamed_reason = kAddressesHidden;
}

void KernelHistory::add_generated(symbols::KernelSymbols& read, Nanos began) {
  std::vector<symbols::SymbolRange> generated;
  for (const auto& [owner, functions] : read.others) {
    if (owner != "bpf" && !owner.starts_with("__builtin__")) continue;
    generated.insert(generated.end(), functions.begin(), functions.end());
  }
  std::ranges::sort(generated, {}, &symbols::SymbolRange::start);
  if (read.others.contains("bpf")) {
    const auto lengths = process::bpf_function_lengths();
    for (symbols::SymbolRange& function : generated) {
      if (const auto exact = lengths.find(function.start); exact != lengths.end())
        function.size = exact->second;
    }
  }
  Region region{.module = {.kind = ModuleKind::kernel_generated},
                .has_symbols = true,
                .functions = {std::move(generated), read.other_names}};
  const std::lock_guard lock(mutex_);
  if (generated_from_ > began) return;
  region.maybe_from = region.sure_from = generated_from_ == 0 ? 0 : began;
  generated_read_ = os::monotonic_now();
  regions_.push_back(std::move(region));
  if (generated_from_ != 0) quiet_from = generated_read_;
}

void KernelHistory::note_generated(std::uint64_t start, Nanos time) {
  const std::lock_guard lock(mutex_);
  if (time < generated_read_ && announced_.size() < kMostAnnounced) announced_.emplace(start, time);
}

void KernelHistory::forget_generated(Nanos time) {
  const std::lock_guard lock(mutex_);
  for (Region& region : regions_) {
    if (!region.loaded && region.maybe_until == kStill) region.sure_until = region.maybe_until = time;
  }
  announced_.clear();
  generated_from_ = time;
  generated_read_ = kStill;
  quiet_from = std::max(quiet_from.load(), time);
}

std::optional<KernelHistory::Finding> KernelHistory::find_in(const Region& region,
                                                             std::uint64_t address) const {
  const symbols::SymbolRange* symbol = region.functions.find(address);
  if (symbol == nullptr) {
    // Without its symbols, only a module's first page is sure to be its text.
    const std::uint64_t offset = region.loaded ? address - region.loaded->base : kModulePage;
    if (offset >= kModulePage) return std::nullopt;
    return Finding{region.module, bare_offset(offset, region.module.name), offset};
  }
  Finding found{region.module, {.size = symbol->size, .name = region.functions.name_of(*symbol)}};
  if (!region.loaded) {
    if (announced_.contains(symbol->start)) return std::nullopt;
    found.module = describe_generated(found.function.name);
  } else if (symbol->start - region.loaded->base < region.loaded->size) {
    found.function.start = symbol->start - region.loaded->base;
  } else {
    found.module.identity += ":" + found.function.name;  // Init code, which lies apart from the text.
  }
  found.offset = found.function.start + (address - symbol->start);
  return found;
}

Frame KernelHistory::name_in_core(std::uint64_t address, FrameWriter& writer) {
  const symbols::SymbolRange* symbol = core_.find(address);
  if (symbol == nullptr) return writer.unnamed(kernel_, "[kernel]");
  if (last_named_.first != symbol->start) last_named_ = {symbol->start, core_.name_of(*symbol)};
  return writer.frame(writer.add(kernel_),
                      {.start = symbol->start - text_start, .size = symbol->size, .name = last_named_.second},
                      address - text_start);
}

Frame KernelHistory::name(std::uint64_t address, Nanos from, Nanos to, FrameWriter& writer) {
  const std::lock_guard lock(mutex_);
  if (hidden || (address >= text_start && address < text_end)) return name_in_core(address, writer);
  std::optional<Finding> agreed;
  Nanos sure_until = from - 1;
  for (const Region& region : regions_) {
    if (region.maybe_from > to || region.maybe_until < from) continue;
    std::optional<Finding> found = find_in(region, address);
    if (!found) continue;
    if (agreed && (agreed->module.name != found->module.name || agreed->offset != found->offset)) {
      return writer.unnamed(kernel_, "[kernel]");
    }
    if (!agreed || !agreed->function.named) agreed = std::move(found);
    if (region.sure_from <= sure_until + 1)
      sure_until = std::max(sure_until, std::min(region.sure_until, to));
  }
  if (!agreed || sure_until < to) return writer.unnamed(kernel_, "[kernel]");
  return writer.frame(writer.add(agreed->module), agreed->function, agreed->offset);
}

Module describe_generated(const std::string& function) {
  return {ModuleKind::kernel_generated, "generated:" + function,
          function.starts_with("bpf_") ? "[bpf]" : "[trampoline]"};
}

}  // namespace pmc::collect
