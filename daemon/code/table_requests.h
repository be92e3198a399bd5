// SPDX-License-Identifier: GPL-2.0-or-later
// The requests that turn a file into a name table and an unwind table.
#pragma once

#include "code/unwind/call_sites.h"
#include "code/worker/model_messages.h"
#include "code/worker/protocol.h"

namespace pmc::unwind {
PMC_MESSAGE(CallSites, first, bits, by_caller, by_callee)
}

namespace pmc::code {

template <>
inline constexpr bool kPlainBytes<unwind::HiddenCaller> = true;

/// Whether a worker may have made it.
bool is_file_identity(std::string_view identity);

struct TablesReply {
  bool not_elf = false;
  std::string identity;  ///< As in LoadedFile.
  std::string damage;    ///< As in BadFile, if that is why there is no table.
  /// The bytes of a symbols::NameTable are here, or else in a part of the scratch file that the worker asked
  /// for.
  std::string names;
  std::uint64_t scratch_offset = 0;
  std::uint64_t scratch_size = 0;
  std::vector<std::uint32_t> unwind_words;  ///< Empty if frame pointers are all that is left.
  unwind::CallSites calls;
  bool holds_runtime = false;

  [[nodiscard]] bool has_names() const { return !names.empty() || scratch_size != 0; }
  /// The tables themselves are checked by their own classes.
  [[nodiscard]] bool well_formed() const;
};
PMC_MESSAGE(TablesReply, not_elf, identity, damage, names, scratch_offset, scratch_size, unwind_words, calls,
            holds_runtime)

/// Names take 8 MiB of memory. The rest is for compressed sections, and for a machine without scratch space.
inline constexpr Limits kNameTableLimits{.queue = Queue::load,
                                         .cpu = 30 * kSecond,
                                         .blocked = 30 * kSecond,
                                         .memory = 80 * kMebibyte,
                                         .reply = 17 * kMebibyte};

struct LoadRequest {
  static constexpr std::string_view kName = "load";
  static constexpr Limits kLimits = kNameTableLimits;
  using Reply = TablesReply;

  Descriptor file;
  std::uint64_t size = 0;
  bool unwind_table = false;
  /// A debug file from debuginfod. If it is given, no other is looked for, and it must be of this build.
  Descriptor fetched;

  [[nodiscard]] static bool accepts(const Reply& reply) { return reply.well_formed(); }
};
PMC_MESSAGE(LoadRequest, file, size, unwind_table, fetched)

/// The worker reads its own vdso.
struct VdsoRequest {
  static constexpr std::string_view kName = "vdso";
  static constexpr Limits kLimits{.queue = Queue::quick};
  using Reply = TablesReply;

  bool unwind_table = false;

  [[nodiscard]] static bool accepts(const Reply& reply) { return reply.well_formed(); }
};
PMC_MESSAGE(VdsoRequest, unwind_table)

/// As Symbolizer::open_symbols().
struct StoredSymbolsRequest {
  static constexpr std::string_view kName = "stored symbols";
  static constexpr Limits kLimits = [] {
    Limits limits = kNameTableLimits;
    limits.blocked = 75 * kSecond;  // A download may take a minute.
    return limits;
  }();
  using Reply = TablesReply;

  Module module;
  bool even_stripped = false;

  [[nodiscard]] static bool accepts(const Reply& reply) { return reply.well_formed(); }
};
PMC_MESSAGE(StoredSymbolsRequest, module, even_stripped)

}  // namespace pmc::code
