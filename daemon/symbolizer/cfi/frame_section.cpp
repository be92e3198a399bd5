// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/cfi/frame_section.h"

#include <algorithm>

namespace pmc::unwind {
namespace {

constexpr uint64_t kMaxSectionBytes = 32 << 20;
constexpr uint64_t kMaxProgramBytes = 1 << 20;
constexpr size_t kMaxFunctions = 1 << 20;
/// A CIE's program is run again for each function, so its length multiplies the work.
constexpr size_t kMaxCieProgramBytes = 128;

}  // namespace

void FrameSection::list(const CfiSection& section, const Cie& defaults, const symbols::ElfFile& file,
                        std::vector<Fde>& functions) {
  if (section.bytes.size() > kMaxSectionBytes && section.size_is_known)
    throw Error("its frame information takes over 32 MiB");
  const uint64_t size = std::min(section.bytes.size(), kMaxSectionBytes);
  programs_.reserve(size);  // So that they never move. Pages that are not written take no memory.
  reader_.emplace(section, defaults);
  while (const auto entry = reader_->next()) {
    if (entry->program_offset + entry->program_size > size) break;
    const auto code = file.code_from(entry->address);
    if (!code || entry->program_size > kMaxProgramBytes ||
        entry->size > std::min<uint64_t>(code->size, UINT32_MAX) ||
        entry->cie->program.size() > kMaxCieProgramBytes)
      continue;
    if (functions.size() == kMaxFunctions) throw Error("it describes over 1048576 functions");
    const auto* program = reinterpret_cast<const uint8_t*>(reader_->program_of(*entry).data());
    programs_.insert(programs_.end(), program, program + entry->program_size);
    functions.push_back({code->offset, entry->cie, programs_.data() + programs_.size() - entry->program_size,
                         static_cast<uint32_t>(entry->program_size), static_cast<uint32_t>(entry->size)});
  }
}

}  // namespace pmc::unwind
