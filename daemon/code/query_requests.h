// SPDX-License-Identifier: GPL-2.0-or-later
// What queries ask a worker about stored modules. Each request names its module, so any worker can answer it.
#pragma once

#include "code/symbolizer.h"
#include "code/worker/model_messages.h"
#include "code/worker/protocol.h"

namespace pmc::code {

/// For a daemon. A command's queries may take more: see allow_large_queries().
inline constexpr Limits kQueryLimits{.queue = Queue::query,
                                     .cpu = 30 * kSecond,
                                     .blocked = 30 * kSecond,
                                     .memory = 48 * kMebibyte,
                                     .reply = 4 * kMebibyte};

PMC_MESSAGE(lines::Line, file, number, short_file)
PMC_MESSAGE(lines::Inlined, function, called_at)
PMC_MESSAGE(lines::SourceLocation, line, inlined)
PMC_MESSAGE(lines::Declaration, name, line, column, function)
PMC_MESSAGE(lines::SourceFacts, md5, declarations, code, c_family, namesakes)
PMC_MESSAGE(OpenedLines, id, build_found, problem)
PMC_MESSAGE(MachineCode, machine, address, bytes, problem)
PMC_MESSAGE(DecodedInstruction, size, text, target)

/// The reply's ID is 0.
struct OpenLinesRequest {
  static constexpr std::string_view kName = "open lines";
  static constexpr Limits kLimits = kQueryLimits;
  using Reply = OpenedLines;

  Module module;

  [[nodiscard]] static bool accepts(const Reply& opened);
};
PMC_MESSAGE(OpenLinesRequest, module)

struct LocateRequest {
  static constexpr std::string_view kName = "locate";
  static constexpr Limits kLimits = kQueryLimits;
  using Reply = std::vector<lines::SourceLocation>;

  Module module;
  std::vector<std::uint64_t> offsets;

  [[nodiscard]] bool accepts(const Reply& locations) const;
};
PMC_MESSAGE(LocateRequest, module, offsets)

struct SourceFactsRequest {
  static constexpr std::string_view kName = "source facts";
  static constexpr Limits kLimits = kQueryLimits;
  using Reply = lines::SourceFacts;

  Module module;
  std::uint64_t offset = 0;
  std::string path;

  [[nodiscard]] static bool accepts(const Reply& facts);
};
PMC_MESSAGE(SourceFactsRequest, module, offset, path)

struct MachineCodeRequest {
  static constexpr std::string_view kName = "machine code";
  static constexpr Limits kLimits = kQueryLimits;
  using Reply = MachineCode;

  Module module;
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  std::uint64_t extra = 0;

  [[nodiscard]] bool accepts(const Reply& code) const;
};
PMC_MESSAGE(MachineCodeRequest, module, start, size, extra)

struct DisassembleRequest {
  static constexpr std::string_view kName = "disassemble";
  static constexpr Limits kLimits = kQueryLimits;
  using Reply = std::vector<DecodedInstruction>;

  MachineCode code;
  std::vector<std::uint64_t> starts;  ///< Ascending places in the code at which an instruction starts.
  Syntax syntax = Syntax::att;

  /// The instructions must cover the code exactly, and none may reach across one of the starts.
  [[nodiscard]] bool accepts(const Reply& instructions) const;
};
PMC_MESSAGE(DisassembleRequest, code, starts, syntax)

/// The longest path, name or problem in a reply. A worker cuts longer ones.
inline constexpr std::size_t kLongestReplyText = 8192;

}  // namespace pmc::code
