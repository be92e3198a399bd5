// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/elf/loaded_words.h"

#include <algorithm>

#include "symbolizer/elf/libelf.h"

namespace pmc::symbols {

std::uint64_t LoadedWords::at(std::uint64_t address) {
  if (address - window_address_ >= window_bytes_) {
    const Bytes loaded = file_->loaded_at(address);
    window_address_ = address;
    window_bytes_ = loaded.size();
    window_ = ReadBuffer(loaded);
  }
  const std::uint64_t word =
      ByteCursor(window_.read(address - window_address_, bytes())).take_word(file_->wide());
  if (word != 0) return word;
  if (!relocations_) read_relocations();
  const auto found = std::ranges::lower_bound(*relocations_, address, {}, &Relocation::first);
  return found != relocations_->end() && found->first == address ? found->second : 0;
}

void LoadedWords::read_relocations() {
  constexpr std::uint64_t kMostRelocations = 4U << 20U;
  std::vector<Relocation>& found = relocations_.emplace();
  const std::uint64_t table = file_->dynamic_value(DT_RELA);
  if (table == 0) return;
  const std::uint64_t size = std::min(file_->dynamic_value(DT_RELASZ), kMostRelocations * sizeof(Elf64_Rela));
  const std::uint64_t relative = file_->machine() == EM_AARCH64 ? R_AARCH64_RELATIVE : R_X86_64_RELATIVE;
  each_table_piece(file_->loaded_at(table).slice(0, size), file_->wide(), ELF_T_RELA,
                   [&](Elf_Data* data, int count) {
                     GElf_Rela entry;
                     for (int i = 0; i < count && gelf_getrela(data, i, &entry) != nullptr; ++i) {
                       if (entry.r_info == relative &&
                           (entry.r_offset | static_cast<std::uint64_t>(entry.r_addend)) <= UINT32_MAX)
                         found.emplace_back(entry.r_offset, entry.r_addend);
                     }
                   });
  std::ranges::sort(found);
}

}  // namespace pmc::symbols
