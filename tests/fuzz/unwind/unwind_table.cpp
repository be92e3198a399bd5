// SPDX-License-Identifier: GPL-2.0-or-later
// The check, the lookup and the step that the module runs too: the input is a table, registers and a stack.
#include <fuzzer/FuzzedDataProvider.h>
#include <pmcsample/unwind_table.h>

#include <cstdlib>

#include "base/model/error.h"
#include "code/unwind/walk.h"

using namespace pmc::unwind;

namespace {

constexpr size_t kDepth = 32;

/// The header is made to fit, or hardly any input would get past it.
std::vector<uint32_t> make_table(FuzzedDataProvider& input) {
  const auto count = [&] { return input.ConsumeIntegralInRange<uint32_t>(0, 6); };
  const pmcs_unwind_header header{
      PMCS_UNWIND_MAGIC, PMCS_UNWIND_VERSION, PMCS_UNWIND_MACHINE, count(), count(), count(), count()};
  const size_t rest = sizeof(uint32_t) * (header.page_count + 1 + header.row_count) +
                      sizeof(pmcs_unwind_rule) * header.rule_count;
  std::vector<uint32_t> words((sizeof(header) + rest) / sizeof(uint32_t));
  std::memcpy(words.data(), &header, sizeof(header));
  input.ConsumeData(words.data() + sizeof(header) / sizeof(uint32_t), rest);
  return words;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  try {
    const Table table(make_table(input));
    pmcs_registers registers{.pc = input.ConsumeIntegral<uint16_t>(),
                             .flags = input.ConsumeIntegral<uint8_t>(),
                             .known = ~uint32_t{input.ConsumeIntegral<uint16_t>()}};
    for (int i = 0; i < PMCS_GENERAL_REGISTERS; i++) registers.value[i] = input.ConsumeIntegral<int8_t>();
    const std::vector<uint8_t> stack = input.ConsumeRemainingBytes<uint8_t>();
    const auto find = [&](uint64_t address) { return std::optional(Code{&table, address}); };
    std::vector<uint64_t> frames;
    walk(registers, std::as_bytes(std::span(stack)), find, kDepth, frames);
    if (frames.empty() || frames.size() > kDepth) std::abort();
  } catch (const pmc::Error&) {
  }
  return 0;
}
