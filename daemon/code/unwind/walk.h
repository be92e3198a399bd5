// SPDX-License-Identifier: GPL-2.0-or-later
// Turns a copy of a stack into frames, by the same steps as the module takes in place.
#pragma once

#include <pmcsample/stacks.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "code/unwind/table.h"

namespace pmc::unwind {

/// What is mapped at an address.
struct Code {
  const Table* table = nullptr;                ///< none for generated code and 32-bit programs
  uint64_t file_offset = 0;                    ///< of the address that was asked for
  const pmcs_unwind_rule* own_rule = nullptr;  ///< without a table; none: follow frame pointers

  [[nodiscard]] const pmcs_unwind_rule* rule() const {
    return table != nullptr ? table->rule_at(file_offset) : own_rule;
  }
  /// Whether the address can be a return address less 1.
  [[nodiscard]] bool may_be_in_call() const {
    return table == nullptr || table->calls().may_be_in_call(file_offset);
  }
};

/// Returns nothing if no code is mapped at the address.
using FindCode = std::function<std::optional<Code>(uint64_t address)>;

/// Appends to `frames`, until it holds `depth`, the frame that `registers` describe and its callers.
/// `stack` is the memory from that frame's stack pointer up. Each address is to be named as it is: a
/// return address has had 1 taken off, and an interrupted pc has not. A caller in no known code is
/// left out. Returns PMCS_END_WHOLE, or why the stack is cut. Any input is safe.
pmcs_stack_end walk(const pmcs_registers& registers, std::span<const std::byte> stack, const FindCode& find,
                    size_t depth, std::vector<uint64_t>& frames);

/// A chain of frame pointers that the kernel has followed from the same registers, beyond the copy too.
struct Chain {
  std::span<const uint64_t> frames;
  /// Set by a walk that has run out of the copy, and gone on with the chain: the index of its first frame
  /// from there.
  std::optional<size_t> joined_at;
};

/// Code that a runtime walks by rules of its own. FindCode is to return nothing for it.
class GeneratedCode {
 public:
  [[nodiscard]] virtual bool owns(uint64_t address) const = 0;
  /// Appends at most `room` frames, for as long as it owns their code. Returns false if the stack is cut.
  virtual bool walk(pmcs_registers& registers, uint64_t stack_address, std::span<const std::byte> stack,
                    size_t room, std::vector<uint64_t>& frames) = 0;

 protected:
  ~GeneratedCode() = default;
};

pmcs_stack_end walk(const pmcs_registers& registers, std::span<const std::byte> stack, const FindCode& find,
                    size_t depth, std::vector<uint64_t>& frames, Chain& chain,
                    GeneratedCode* generated = nullptr);

/// A few words on an ending, for people.
const char* describe(pmcs_stack_end end);

/// The value for perf_event_attr.sample_regs_user: the pc and all general registers, since the
/// innermost frame can be based on any of them.
uint64_t perf_register_mask();

/// The part of that which a chain of frame pointers needs beside it.
uint64_t perf_link_mask();

/// Takes the values of PERF_SAMPLE_REGS_USER, one for each bit of the mask.
pmcs_registers from_perf_registers(std::span<const uint64_t> values, bool is_32bit,
                                   uint64_t mask = perf_register_mask());

}  // namespace pmc::unwind
