// SPDX-License-Identifier: GPL-2.0-or-later
// Machine code to text, by Capstone.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace pmc::annotate {

enum class Syntax : std::uint8_t { att, intel };

struct Decoded {
  std::size_t size = 0;
  std::string text;
  std::optional<std::uint64_t> target;  ///< Of a direct jump or call.
};

class Disassembler {
 public:
  /// `machine` is an ELF header's. Throws Error for one that is neither x86 nor arm64.
  Disassembler(unsigned machine, Syntax syntax);
  Disassembler(const Disassembler&) = delete;
  Disassembler& operator=(const Disassembler&) = delete;
  ~Disassembler();

  /// The first instruction of `code`, if Capstone knows it.
  [[nodiscard]] std::optional<Decoded> decode(std::string_view code, std::uint64_t address) const;

  /// The size that every instruction has, or 0.
  [[nodiscard]] std::size_t fixed_size() const { return arm_ ? 4 : 0; }

 private:
  std::size_t handle_ = 0;
  bool arm_;
};

}  // namespace pmc::annotate
