// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/elf/identity.h"

#include <elf.h>
#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>

#include "base/text/hex.h"

namespace pmc::symbols {
namespace {

class ContentHash {
 public:
  explicit ContentHash(std::uint64_t seed) : state_(XXH3_createState(), XXH3_freeState) {
    if (!state_) throw std::bad_alloc();
    XXH3_128bits_reset_withSeed(state_.get(), seed);
  }

  void add(const Bytes& bytes) {
    bytes.each_piece(
        [&](std::string_view piece) { XXH3_128bits_update(state_.get(), piece.data(), piece.size()); });
  }

  /// What the file holds of a range. Of a large one, evenly spread pieces and its size stand for it.
  void add_sample(const Bytes& file, std::uint64_t offset, std::uint64_t size) {
    constexpr std::uint64_t kMostPieces = 32;
    constexpr std::uint64_t kPiece = 4096;
    XXH3_128bits_update(state_.get(), &size, sizeof size);
    offset = std::min(offset, file.size());
    size = std::min(size, file.size() - offset);
    const std::uint64_t stride = std::max(kPiece, size / kMostPieces);
    for (std::uint64_t at = 0; at < size && pieces_++ < 2 * kMostPieces; at += stride)
      add(file.slice(offset + at, std::min(kPiece, size - at)));
  }

  [[nodiscard]] std::string hex() const {
    XXH128_canonical_t digest;
    XXH128_canonicalFromHash(&digest, XXH3_128bits_digest(state_.get()));
    return text::to_hex({reinterpret_cast<const char*>(&digest), sizeof digest});
  }
  [[nodiscard]] std::string short_hex() const { return hex().substr(0, 12); }

 private:
  std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state_;
  std::uint64_t pieces_ = 0;
};

/// Stripping changes none of it. A segment of code may begin with the file's header, which it does change.
std::string code_hash(const ElfFile& file) {
  constexpr std::uint64_t kHeaderBytes = sizeof(Elf64_Ehdr);
  ContentHash hash(0);
  for (const Segment& segment : file.segments()) {
    if (segment.type != PT_LOAD || (segment.flags & PF_X) == 0) continue;
    const std::uint64_t skipped = segment.offset == 0 ? std::min(kHeaderBytes, segment.size) : 0;
    hash.add_sample(file.bytes(), segment.offset + skipped, segment.size - skipped);
  }
  return hash.short_hex();
}

std::string names_hash(const ElfFile& file) {
  ContentHash hash(file.bytes().size());
  for (const Section& section : file.sections()) {
    if (section.type == SHT_STRTAB || section.name == ".gnu_debuglink")
      hash.add_sample(file.bytes(), section.offset, section.size);
  }
  return hash.short_hex();
}

}  // namespace

// Beyond `kMostHashed`, both ends and the size stand for the file.
std::string identity_by_contents(const Bytes& file) {
  constexpr std::uint64_t kMostHashed = 256U << 20U;
  ContentHash hash(file.size());
  const std::uint64_t head = std::min(file.size(), kMostHashed / 2);
  const std::uint64_t tail = std::min(file.size() - head, kMostHashed / 2);
  hash.add(file.slice(0, head));
  hash.add(file.slice(file.size() - tail, tail));
  return "xxh128:" + hash.hex();
}

std::string identity_of(const ElfFile& file) {
  const std::string id = file.build_id();
  if (id.empty()) return identity_by_contents(file.bytes());
  return fmt::format("{}{}+{}+{}", kBuildIdPrefix, id, code_hash(file), names_hash(file));
}

bool holds_code_of(const ElfFile& file, const Module& module) {
  const std::string id = file.build_id();
  if (id != build_id_of(module)) return false;  // This spares hashing a file that cannot match.
  return is_same_code(
      id.empty() ? identity_of(file) : fmt::format("{}{}+{}", kBuildIdPrefix, id, code_hash(file)),
      module.identity);
}

bool has_same_layout(const ElfFile& debug, const ElfFile& program) {
  const auto text = std::ranges::find(debug.sections(), ".text", &Section::name);
  const Section* theirs = program.section(".text");
  return text == debug.sections().end() || theirs == nullptr ||
         (text->address == theirs->address && text->size == theirs->size);
}

}  // namespace pmc::symbols
