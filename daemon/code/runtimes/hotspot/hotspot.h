// SPDX-License-Identifier: GPL-2.0-or-later
// HotSpot 11, 17, 21 and 25. Its frames are on the stack, and their code is in its code cache.
#pragma once

#include "code/runtimes/runtime.h"

namespace pmc::runtimes::hotspot {

const Runtime& runtime();

/// Attachment::facts: what naming needs beyond the layout. Most are offsets, in what begins their name.
struct Facts {
  std::uint64_t version = 0;
  std::uint64_t epoch = 0;  ///< The address of a count that rises before a class's memory is reused.
  std::uint64_t blob_relocation_size = 0;
  std::uint64_t blob_mutable_data = 0;
  std::uint64_t nmethod_immutable_data = 0;
  std::uint64_t nmethod_metadata = 0;
  std::uint64_t nmethod_scopes = 0;
  std::uint64_t nmethod_pcs = 0;
  std::uint64_t nmethod_pcs_end = 0;
  std::uint64_t pc_bytes = 0;
  std::uint64_t pc_offset = 0;
  std::uint64_t pc_scope = 0;
  std::uint64_t const_bytes = 0;
  std::uint64_t const_flags = 0;
  std::uint64_t const_code_size = 0;
  std::uint64_t pool_source_file = 0;  ///< In JDK 11 the class has it, and this is 0.
  std::uint64_t class_source_file = 0;
};

// In layouts.cpp.
Recognition recognise(Program& program);
Attachment attach(const Recognition& file, std::uint64_t bias, Memory& memory);

// In methods.cpp.
std::unique_ptr<CodeReader> make_reader(const pmcs_hotspot_layout& layout, const Facts& facts,
                                        Memory& memory);

// In encodings.cpp. Any bytes are safe.

/// "shop.Cart.total(int, String[])" for "shop/Cart", "total" and "(I[Ljava/lang/String;)J".
std::string method_name(std::string_view holder, std::string_view name, std::string_view signature);

/// Reads the numbers of debug information and line tables, whose encoding is called UNSIGNED5.
class CompressedStream {
 public:
  CompressedStream(Memory& memory, std::uint64_t address, std::uint64_t version)
      : memory_(memory), address_(address), excluded_(version >= 20 ? 1 : 0) {}

  std::uint8_t take_byte() { return memory_.get<std::uint8_t>(address_++); }
  std::uint32_t take();
  std::int32_t take_signed();

 private:
  Memory& memory_;
  std::uint64_t address_;
  unsigned excluded_;  ///< From JDK 20 on, no byte of a number is 0.
};

/// Sorted by bytecode index.
std::vector<LineRow> decode_lines(CompressedStream stream);

}  // namespace pmc::runtimes::hotspot
