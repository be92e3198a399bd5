// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/elf/debug_files.h"

#include <zlib.h>

#include <climits>

#include "symbolizer/elf/identity.h"

namespace pmc::symbols {
namespace {

using Wanted = code::FileRequest::Kind;

constexpr std::uint64_t kLargestChecksummed = 2ULL << 30U;

DebugLink debug_link_of(const ElfFile* code) try {
  const DebugLink link = code != nullptr ? code->debug_link() : DebugLink();
  return link.name.size() <= NAME_MAX && link.name.find('/') == std::string::npos ? link : DebugLink();
} catch (const BadFile&) {
  return {};
}

std::uint32_t checksum_of(const Bytes& bytes) {
  uLong checksum = crc32(0, nullptr, 0);
  bytes.each_piece([&](std::string_view piece) {
    checksum = crc32(checksum, reinterpret_cast<const Bytef*>(piece.data()), piece.size());
  });
  return checksum;
}

bool is_debug_file_of(const ElfFile& file, const std::string& build_id, const DebugLink& link) try {
  const std::string id = file.build_id();
  if (!id.empty() || !build_id.empty()) return id == build_id;
  return file.bytes().size() <= kLargestChecksummed && checksum_of(file.bytes()) == link.checksum;
} catch (const BadFile&) {
  return false;
}

bool is_same_build(const ElfFile& file, const Module& module) try {
  return holds_code_of(file, module);
} catch (const BadFile&) {
  return false;
}

}  // namespace

DebugFile find_debug_file(const std::string& build_id, const ElfFile* code, const FileSource& source) {
  const DebugLink link = debug_link_of(code);
  DebugFile found;
  for (std::uint32_t place = 0;;) {
    const code::FileAnswer answer = source({Wanted::debug_file, build_id, link.name, place});
    if (answer.path.empty()) return found;
    std::optional<ElfFile> file = try_elf(answer.file.duplicate());
    if (file && is_debug_file_of(*file, build_id, link) && (code == nullptr || has_same_layout(*file, *code)))
      return {std::move(file), ""};
    if (!answer.for_any_build) found.refused = answer.path;
    place = answer.place + 1;
  }
}

std::optional<ElfFile> try_elf(os::Fd file) {
  try {
    if (file) return ElfFile(Bytes(std::move(file)));
  } catch (const BadFile&) {
    // The caller has other places to look.
  }
  return std::nullopt;
}

Build find_build(const Module& module, const FileSource& source) {
  if (!traits_of(module.kind).in_file) return {};
  Build build;
  bool replaced = false;
  for (std::uint32_t place = 0; !build.code;) {
    const code::FileAnswer answer = source({.kind = Wanted::program, .place = place});
    if (!answer.file) break;
    std::optional<ElfFile> file = try_elf(answer.file.duplicate());
    replaced = replaced || (file && answer.place == 0);
    if (file && is_same_build(*file, module)) build.code = std::move(file);
    place = answer.place + 1;
  }
  if (!build.code) {
    build.problem = module.path + (replaced ? " is not the build that ran" : " cannot be read") +
                    "; put that build (" + std::string(build_of(module.identity)) +
                    ") back there, name a copy with --debug-dir, or set DEBUGINFOD_URLS";
  }
  const std::string id = build_id_of(module);
  build.debug = find_debug_file(id, build.code ? &*build.code : nullptr, source);
  if (!build.debug.file && (!build.code || build.code->section(".debug_info") == nullptr)) {
    std::optional<ElfFile> file = try_elf(source({Wanted::fetched_debug_file}).file.duplicate());
    if (file && is_debug_file_of(*file, id, {}) && (!build.code || has_same_layout(*file, *build.code)))
      build.debug.file = std::move(file);
  }
  return build;
}

}  // namespace pmc::symbols
