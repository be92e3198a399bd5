// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/cfi/go_frames.h"

#include <algorithm>
#include <array>
#include <map>

#include "symbolizer/cfi/call_search.h"
#include "symbolizer/cfi/frame_state.h"

namespace pmc::unwind {
namespace {

using symbols::GoTable;

constexpr uint64_t kLargestGoCode = 1U << 30U;
constexpr size_t kMostHiddenCallers = 1U << 18U;
constexpr size_t kMostCallersOfSwitches = 4096;

/// A stack begins at each of these. mcall and morestack leave their goroutine for good, and it may be running
/// elsewhere by then.
constexpr std::array<std::string_view, 6> kGoRoots{"goexit", "mstart",    "rt0_go",
                                                   "mcall",  "morestack", "sigtramp"};
/// These go on to another stack, and come back. Only the frame pointer leads from there to their callers.
constexpr std::array<std::string_view, 7> kGoSwitches{
    "systemstack", "asmcgocall", "cgocallback", "cgocallback_gofunc", "nanotime1", "walltime", "walltime1"};

bool is_among(std::span<const std::string_view> names, std::string_view function) {
  constexpr std::string_view kRuntime = "runtime.";
  return function.starts_with(kRuntime) && std::ranges::count(names, function.substr(kRuntime.size())) > 0;
}

}  // namespace

GoFrames::GoFrames(const symbols::ElfFile& file, GoTable functions, const Machine& machine)
    : file_(file), functions_(std::move(functions)), machine_(machine), address_(functions_.at(0).address) {
  const GoTable::Function last = functions_.at(functions_.size() - 1);
  code_ = file.code_from(address_).value_or(symbols::FileRange{});
  code_.size = std::min({code_.size, last.address + last.size - address_, kLargestGoCode});
}

// On x86 the caller's frame pointer lies just below the return address. On arm64 the return address lies at
// the stack pointer, and the caller's frame pointer just below that.
pmcs_unwind_rule GoFrames::rule_for(int32_t frame_size) const {
  constexpr int32_t kWordBytes = 8;
  if (frame_size < 0 || frame_size > INT32_MAX - kWordBytes) return {.kind = PMCS_FRAME_UNSUPPORTED};
  const int64_t pc_at = machine_.is_arm64() ? -frame_size : -kWordBytes;
  pmcs_unwind_rule rule{.kind = PMCS_FRAME_DIRECT,
                        .base = machine_.sp,
                        .addend = PMCS_RULE_DERIVED,
                        .offset = frame_size + (machine_.is_arm64() ? 0 : kWordBytes),
                        .caller_pc = make_saved(PMCS_SAVED_AT_FRAME, 0, pc_at),
                        .caller_base = kLostRegister};
  if (frame_size > 0) rule.caller_fp = make_saved(PMCS_SAVED_AT_FRAME, 0, pc_at - kWordBytes);
  if (frame_size == 0 && machine_.is_arm64())
    rule.caller_pc = make_saved(PMCS_SAVED_IN_BASE, PMCS_ARM64_LINK, 0);
  // An arm64 frame may be too large for a rule's offsets.
  return rule.caller_fp.how == PMCS_SAVED_LOST ? pmcs_unwind_rule{.addend = PMCS_RULE_OTHER_STACK} : rule;
}

// Before Go 1.21, some of them made no frame record on x86, so the frame pointer is still their caller's.
void GoFrames::add_switch(const GoTable::Function& function, TableBuilder& table) {
  const uint64_t start = offset_of(function.address);
  bool has_frame = false;
  functions_.each_frame_size(function,
                             [&](uint64_t, uint64_t, int32_t size) { has_frame = has_frame || size > 0; });
  if (!has_frame) {
    frameless_switches_.push_back(start);
    return table.add(start, start + function.size,
                     {.addend = PMCS_RULE_OTHER_STACK | PMCS_RULE_HIDES_CALLER});
  }
  functions_.each_frame_size(function, [&](uint64_t begin, uint64_t end, int32_t size) {
    table.add(start + begin, start + end,
              size > 0 ? pmcs_unwind_rule{.addend = PMCS_RULE_OTHER_STACK} : rule_for(size));
  });
}

void GoFrames::add_rules(TableBuilder& table) {
  for (uint64_t index = 0; index < functions_.size(); ++index) {
    const GoTable::Function function = functions_.at(index);
    if (function.address < address_ || function.address + function.size - address_ > code_.size) continue;
    const uint64_t start = offset_of(function.address);
    const std::string_view name = functions_.name_of(function);
    if (is_among(kGoRoots, name)) {
      table.add(start, start + function.size, {.kind = PMCS_FRAME_OUTERMOST});
    } else if (is_among(kGoSwitches, name)) {
      add_switch(function, table);
    } else {
      functions_.each_frame_size(function, [&](uint64_t begin, uint64_t end, int32_t size) {
        table.add(start + begin, start + end, rule_for(size));
      });
    }
  }
}

// The hidden function is the one that the next frame calls. Where that call is indirect, its name still
// tells: what it has run on the other stack is its own closure, NAME.funcN.
void GoFrames::add_hidden_callers(CallSites& calls) {
  if (frameless_switches_.empty() || machine_.is_arm64() || code_.offset + code_.size > UINT32_MAX) return;
  std::vector<uint64_t> sites;
  each_direct_call(file_.bytes(), code_, [&](uint64_t site, uint64_t target) {
    if (sites.size() < kMostCallersOfSwitches && std::ranges::binary_search(frameless_switches_, target))
      sites.push_back(site);
  });
  std::vector<uint64_t> callers;
  std::map<std::string, uint32_t, std::less<>> by_name;
  for (uint64_t index = 0; index < functions_.size(); ++index) {
    const GoTable::Function function = functions_.at(index);
    const uint64_t start = offset_of(function.address);
    const auto site = std::ranges::lower_bound(sites, start);
    if (site == sites.end() || *site - start >= function.size || callers.size() == kMostCallersOfSwitches)
      continue;
    callers.push_back(start);
    by_name.emplace(functions_.name_of(function), start);
  }
  std::ranges::sort(callers);
  each_direct_call(file_.bytes(), code_, [&](uint64_t site, uint64_t target) {
    if (calls.by_caller.size() < kMostHiddenCallers && std::ranges::binary_search(callers, target))
      calls.by_caller.push_back(
          {static_cast<uint32_t>(site), static_cast<uint32_t>(site + 1), static_cast<uint32_t>(target)});
  });
  for (uint64_t index = 0; index < functions_.size() && calls.by_callee.size() < kMostHiddenCallers;
       ++index) {
    const GoTable::Function function = functions_.at(index);
    const std::string_view name = functions_.name_of(function);
    const size_t suffix = name.rfind(".func");
    const auto parent =
        suffix != std::string_view::npos ? by_name.find(name.substr(0, suffix)) : by_name.end();
    const auto start = static_cast<uint32_t>(offset_of(function.address));
    if (parent != by_name.end())
      calls.by_callee.push_back({start, static_cast<uint32_t>(start + function.size), parent->second});
  }
}

}  // namespace pmc::unwind
