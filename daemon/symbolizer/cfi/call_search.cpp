// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/cfi/call_search.h"

#include <elf.h>
#include <pmcsample/arm64_code.h>

#include <algorithm>
#include <cstring>

namespace pmc::unwind {
namespace {

using symbols::FileRange;

constexpr std::uint64_t kMostSearchedCode = 256U << 20U;
constexpr std::size_t kMostCodeRanges = 256;
/// Each piece is read with so much of the next, for what begins at its end.
constexpr std::uint64_t kOverlap = 16;
constexpr char kDirectCall = '\xe8';
constexpr std::size_t kDirectCallBytes = 5;

/// Calls `use(offset, bytes, own)`. Things that begin beyond the first `own` bytes are the next piece's.
template <typename Use>
void each_piece_of(const symbols::Bytes& file, const FileRange& code, const Use& use) {
  std::string piece;
  const std::uint64_t end = code.offset + code.size;
  for (std::uint64_t at = code.offset; at < end; at += symbols::Bytes::kPiece) {
    piece.resize(std::min(symbols::Bytes::kPiece + kOverlap, end - at));
    file.read(at, piece.data(), piece.size());
    use(at, std::string_view(piece), std::min<std::size_t>(piece.size(), symbols::Bytes::kPiece));
  }
}

/// The length of `call *OPERAND` from its opcode on, or 0 if these bytes are another instruction.
std::size_t indirect_call_bytes(unsigned modrm, unsigned sib) {
  if ((modrm & 0x38U) != 0x10) return 0;
  const unsigned mode = modrm >> 6U;
  if (mode == 3) return 2;
  const bool indexed = (modrm & 7U) == 4;
  const bool baseless = mode == 0 && ((indexed ? sib : modrm) & 7U) == 5;
  return (indexed ? 3 : 2) + (mode == 2 || baseless ? 4 : mode);
}

template <typename Mark>
void mark_x86_calls(std::string_view bytes, std::size_t own, const Mark& mark) {
  for (std::size_t at = 0; (at = bytes.find(kDirectCall, at)) < own; ++at) mark(at + kDirectCallBytes - 1);
  const auto byte = [&](std::size_t at) {
    return at < bytes.size() ? static_cast<unsigned char>(bytes[at]) : 0U;
  };
  for (std::size_t at = 0; (at = bytes.find('\xff', at)) < own; ++at) {
    while (at + 1 < own && byte(at + 1) == 0xff) ++at;
    if (const std::size_t length = indirect_call_bytes(byte(at + 1), byte(at + 2))) mark(at + length - 1);
  }
}

template <typename Mark>
void mark_arm64_calls(std::string_view bytes, std::size_t own, const Mark& mark) {
  for (std::size_t at = 0; at + sizeof(std::uint32_t) <= own; at += sizeof(std::uint32_t)) {
    std::uint32_t word = 0;
    std::memcpy(&word, &bytes[at], sizeof word);
    if (pmcs_arm64_is_call(word)) mark(at);
  }
}

/// `mov %rbx,%rsp; mov (%rsp),%rdi; test %rdi,%rdi`, perhaps after an `endbr64`.
std::optional<std::uint64_t> find_context_start(const symbols::Bytes& file, std::uint64_t offset,
                                                std::string_view bytes) {
  constexpr std::string_view kStart = "\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff";
  constexpr std::string_view kMark = "\xf3\x0f\x1e\xfa";
  const void* found = memmem(bytes.data(), bytes.size(), kStart.data(), kStart.size());
  if (found == nullptr) return std::nullopt;
  const std::uint64_t start = offset + (static_cast<const char*>(found) - bytes.data());
  return start >= kMark.size() && file.text(start - kMark.size(), kMark.size()) == kMark
             ? start - kMark.size()
             : start;
}

}  // namespace

std::vector<FileRange> code_ranges(const symbols::ElfFile& file) {
  std::vector<FileRange> ranges;
  for (const symbols::Section& section : file.sections()) {
    const auto code = (section.flags & SHF_EXECINSTR) != 0 ? file.code_from(section.address) : std::nullopt;
    if (code) ranges.push_back({code->offset, std::min(code->size, section.size)});
  }
  if (ranges.empty() || ranges.size() > kMostCodeRanges) {
    ranges.clear();
    for (const symbols::Segment& segment : file.segments()) {
      if (segment.type == PT_LOAD && (segment.flags & PF_X) != 0)
        ranges.push_back({segment.offset, segment.size});
    }
  }
  std::ranges::sort(ranges, {}, &FileRange::offset);
  std::uint64_t covered = 0;
  std::erase_if(ranges, [&](const FileRange& range) {
    const bool unsound = range.offset < covered || range.offset > file.bytes().size() ||
                         range.size > file.bytes().size() - range.offset || range.size == 0;
    if (!unsound) covered = range.offset + range.size;
    return unsound;
  });
  return ranges;
}

CodeSearch search_code(const symbols::ElfFile& file) {
  const std::vector<FileRange> ranges = code_ranges(file);
  if (ranges.empty()) return {};
  CodeSearch found{{.first = ranges.front().offset}};
  CallSites& calls = found.calls;
  const std::uint64_t span = ranges.back().offset + ranges.back().size - calls.first;
  if (span > kMostSearchedCode) return {};
  calls.bits.resize((span + kOverlap) / CallSites::kBytesPerBit / 32 + 1);
  for (const FileRange& range : ranges) {
    each_piece_of(file.bytes(), range, [&](std::uint64_t offset, std::string_view bytes, std::size_t own) {
      const auto mark = [&](std::size_t at) {
        const std::uint64_t bit = (offset + at - calls.first) / CallSites::kBytesPerBit;
        calls.bits[bit / 32] |= 1U << (bit % 32);
      };
      if (file.machine() == EM_AARCH64) return mark_arm64_calls(bytes, own, mark);
      mark_x86_calls(bytes, own, mark);
      if (!found.context_start) found.context_start = find_context_start(file.bytes(), offset, bytes);
    });
  }
  return found;
}

void each_direct_call(const symbols::Bytes& file, const FileRange& code,
                      const std::function<void(std::uint64_t, std::uint64_t)>& use) {
  each_piece_of(file, code, [&](std::uint64_t offset, std::string_view bytes, std::size_t own) {
    for (std::size_t at = 0;
         (at = bytes.find(kDirectCall, at)) < own && at + kDirectCallBytes <= bytes.size(); ++at) {
      const std::uint64_t next = offset + at + kDirectCallBytes;
      use(next - 1, next + ByteCursor(bytes.substr(at + 1)).take<std::int32_t>());
    }
  });
}

}  // namespace pmc::unwind
