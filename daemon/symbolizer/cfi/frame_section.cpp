// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/cfi/frame_section.h"

#include <algorithm>

namespace pmc::unwind {
namespace {

constexpr uint64_t kMaxSectionBytes = 32 << 20;
constexpr size_t kMaxFunctions = 1 << 20;
/// A CIE's program is run again for each function, so its length multiplies the work.
constexpr size_t kMaxCieProgramBytes = 128;

}  // namespace

void FrameSection::list(const CfiSection& section, const Cie& defaults, const symbols::ElfFile& file,
                        std::vector<Fde>& functions) {
  if (section.bytes.size() > kMaxSectionBytes && section.size_is_known)
    throw Error("its frame information takes over 32 MiB");
  bytes_.resize(std::min(section.bytes.size(), kMaxSectionBytes));
  section.bytes.read(0, bytes_.data(), bytes_.size());
  reader_.emplace(section, defaults);
  while (const auto entry = reader_->next()) {
    if (entry->program_offset + entry->program_size > bytes_.size()) break;
    const auto code = file.code_from(entry->address);
    if (!code || entry->size > std::min<uint64_t>(code->size, UINT32_MAX) ||
        entry->cie->program.size() > kMaxCieProgramBytes)
      continue;
    if (functions.size() == kMaxFunctions) throw Error("it describes over 1048576 functions");
    functions.push_back({code->offset, entry->cie, bytes_.data() + entry->program_offset,
                         static_cast<uint32_t>(entry->program_size), static_cast<uint32_t>(entry->size)});
  }
}

}  // namespace pmc::unwind
