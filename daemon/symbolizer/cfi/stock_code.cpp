// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/cfi/stock_code.h"

#include <algorithm>
#include <array>

#include "symbolizer/cfi/frame_state.h"

namespace pmc::unwind {
namespace {

using namespace std::string_view_literals;

constexpr pmcs_unwind_rule kOutermost{.kind = PMCS_FRAME_OUTERMOST};

/// The kernel's frame for a signal holds the interrupted registers, at these offsets from the stack pointer.
constexpr pmcs_unwind_rule signal_rule(uint8_t sp, int16_t sp_at, int16_t pc_at, int16_t fp_at,
                                       int16_t base_at) {
  const auto saved = [sp](int16_t offset) { return pmcs_saved{PMCS_SAVED_AT_BASE, sp, offset}; };
  return {PMCS_FRAME_SIGNAL, sp, 0, sp_at, saved(pc_at), saved(fp_at), saved(base_at)};
}
constexpr pmcs_unwind_rule kX86Signal = signal_rule(PMCS_X86_SP, 160, 168, 120, 128);
constexpr int16_t kArm64RegistersAt = 128 + 176 + 8;
constexpr pmcs_unwind_rule kArm64Signal =
    signal_rule(PMCS_ARM64_SP, kArm64RegistersAt + 8 * 31, kArm64RegistersAt + 8 * 32,
                kArm64RegistersAt + 8 * 29, kArm64RegistersAt + 8 * 30);

struct Pattern {
  std::string_view bytes;
  int from;  ///< Where the rule begins. A walk looks up a return address less 1.
  pmcs_unwind_rule rule;
};

constexpr std::array kX86Patterns{
    Pattern{"\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"sv, -1, kX86Signal},  // mov $15,%rax; syscall
    Pattern{"\x31\xed\x5f\x41\xff\xd1"sv, 0, kOutermost},               // musl's clone, in the child
    // Boost.Context's functions return to the code after `push %rbp; jmp *%rbx`.
    Pattern{"\x55\xff\xe3\x48\x31\xff\xe8"sv, 2, kOutermost},
    Pattern{"\x55\xff\xe3\xf3\x0f\x1e\xfa\x48\x31\xff\xe8"sv, 2, kOutermost},
};
constexpr std::array kArm64Patterns{
    Pattern{"\x68\x11\x80\xd2\x01\x00\x00\xd4"sv, -4, kArm64Signal},  // mov x8, #139; svc #0
    Pattern{"\xe1\x03\xc1\xa8\x20\x00\x3f\xd6"sv, 0, kOutermost},     // musl's clone, in the child
};

/// The instructions matter, since a library's "entry point" is often just its first function.
bool opens_program(std::string_view code, const Machine& machine) {
  constexpr std::array kOpenings{
      "\x31\xed"sv,      // xor %ebp, %ebp
      "\x48\x31\xed"sv,  // xor %rbp, %rbp
      "\x48\x89\xe7"sv,  // mov %rsp, %rdi
  };
  constexpr std::string_view kArm64Opening =
      "\x1d\x00\x80\xd2\x1e\x00\x80\xd2"sv;  // mov x29, #0; mov x30, #0
  // The mark of a branch's target may come first.
  if (machine.is_arm64())
    return code.substr(0, 4 + kArm64Opening.size()).find(kArm64Opening) != std::string_view::npos;
  if (code.starts_with("\xf3\x0f\x1e\xfa")) code.remove_prefix(4);
  return std::ranges::any_of(kOpenings, [&](std::string_view opening) { return code.starts_with(opening); });
}

}  // namespace

std::vector<StockCode> find_stock_code(std::string_view code, uint64_t entry, const Machine& machine) {
  constexpr uint64_t kEntryBytes = 96;  // Enough for the dynamic loader's, which also calls constructors.
  std::vector<StockCode> found;
  if (entry < code.size() && opens_program(code.substr(entry), machine))
    found.push_back({entry, std::min<uint64_t>(entry + kEntryBytes, code.size()), kOutermost});
  for (const Pattern& pattern :
       machine.is_arm64() ? std::span<const Pattern>(kArm64Patterns) : kX86Patterns) {
    if (const size_t at = code.find(pattern.bytes); at != std::string_view::npos)
      found.push_back({static_cast<uint64_t>(std::max<int64_t>(static_cast<int64_t>(at) + pattern.from, 0)),
                       at + pattern.bytes.size(), pattern.rule});
  }
  std::ranges::sort(found, {}, &StockCode::begin);
  return found;
}

}  // namespace pmc::unwind
