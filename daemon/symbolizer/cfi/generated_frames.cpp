// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/cfi/generated_frames.h"

#include <algorithm>

#include "symbolizer/cfi/flow_tracer.h"
#include "symbolizer/cfi/frame_program.h"

namespace pmc::unwind {
namespace {

std::vector<code::JitRule> unless_chained(const std::optional<Table>& table) {
  std::vector<code::JitRule> rules;
  if (!table) return rules;
  table->each_row([&](uint64_t begin, uint64_t /*end*/, const pmcs_unwind_rule& rule) {
    rules.push_back({.offset = static_cast<uint32_t>(begin), .rule = rule});
  });
  const auto is_chained = [](const code::JitRule& each) {
    return each.rule.kind != PMCS_FRAME_DIRECT || each.rule.base != PMCS_REGISTER_SP ||
           (PMCS_HAS_LINK_REGISTER && pmcs_rule_has_record(&each.rule));
  };
  if (rules.size() > code::kMostRulesOfJitCode || std::ranges::any_of(rules, is_chained)) rules.clear();
  return rules;
}

}  // namespace

std::vector<code::JitRule> rules_of_trampoline(std::string_view code) {
  TableBuilder table;
  bool has_frame = false;
  const TracedCode traced{{reinterpret_cast<const uint8_t*>(code.data()), code.size()}, {0}};
  (kThisMachine.is_arm64() ? trace_arm64_frames : trace_x86_frames)(
      traced, [&](uint64_t begin, uint64_t end, const pmcs_unwind_rule& rule) {
        // A call needs a stack pointer that is a multiple of 16.
        has_frame = has_frame || (rule.offset > 0 && rule.offset % 16 == 0);
        table.add(begin, end, rule);
      });
  return has_frame ? unless_chained(table.finish()) : std::vector<code::JitRule>();
}

std::vector<code::JitRule> rules_of_jitdump_record(std::string_view eh_frame, uint64_t code_size) try {
  constexpr uint64_t kAnyAddress = 1ULL << 40U;  // The entry is for the next code, whatever its address.
  CfiReader reader({symbols::Bytes(std::string(eh_frame)), kAnyAddress});
  const auto entry = reader.next();
  if (!entry || code_size > UINT16_MAX) return {};
  const ByteSpan program = reader.program_of(*entry);
  TableBuilder table;
  run_frame_program({0, entry->cie, reinterpret_cast<const uint8_t*>(program.data()),
                     static_cast<uint32_t>(program.size()), static_cast<uint32_t>(code_size)},
                    table);
  return unless_chained(table.finish());
} catch (const Error&) {
  return {};
}

code::Trampolines trampolines_in(std::string_view page) {
  // The last copy may have been left out, for lack of room.
  const std::size_t half = page.size() / 2;
  for (uint32_t stride = 1; stride <= half / 2; ++stride) {
    if (page.substr(0, half) == page.substr(stride, half))
      return {stride, rules_of_trampoline(page.substr(0, std::min<uint64_t>(stride, kLongestTrampoline)))};
  }
  return {};
}

}  // namespace pmc::unwind
