// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/elf/libelf.h"

#include <elfutils/libdwelf.h>
#include <sys/mman.h>

#include <cstring>

#include "base/os/file.h"
#include "symbolizer/elf/decompress.h"

namespace pmc::symbols {
namespace {

using OwnedElf = std::unique_ptr<Elf, int (*)(Elf*)>;

constexpr std::uint32_t kCompressedWithZstd = 2;
constexpr std::size_t kHeaderBytes = sizeof(Elf64_Ehdr);

[[noreturn]] void throw_libelf_error() {
  throw BadFile(std::string("is malformed (") + elf_errmsg(-1) + ")");
}

OwnedElf open_image(char* image, std::size_t size) {
  elf_version(EV_CURRENT);
  OwnedElf elf(elf_memory(image, size), elf_end);
  if (!elf) throw_libelf_error();
  return elf;
}

void write_identification(std::string& header, bool wide) {
  header.replace(0, SELFMAG, ELFMAG);
  header[EI_CLASS] = wide ? ELFCLASS64 : ELFCLASS32;
  header[EI_DATA] = ELFDATA2LSB;
  header[EI_VERSION] = EV_CURRENT;
}

/// A header without segments or sections.
std::string blank_header(bool wide) {
  std::string header(kHeaderBytes, '\0');
  write_identification(header, wide);
  return header;
}

}  // namespace

ElfHandle::ElfHandle(const Bytes& file) : file_(file) {
  const std::string original = file.text(0, kHeaderBytes);
  if (original[EI_DATA] == ELFDATA2MSB) throw BadFile("is big-endian");
  const bool wide = original[EI_CLASS] != ELFCLASS32;
  std::string header = original;
  write_identification(header, wide);

  // A count of 0 leaves the real count to the first section. libelf allocates for as many as that claims.
  GElf_Ehdr fields;
  if (gelf_getehdr(open_image(header.data(), header.size()).get(), &fields) == nullptr) throw_libelf_error();
  sections_refused_ = fields.e_shnum == 0 && fields.e_shoff != 0;
  if (sections_refused_) {
    std::memset(&header[wide ? offsetof(Elf64_Ehdr, e_shoff) : offsetof(Elf32_Ehdr, e_shoff)], 0,
                entry_size(wide, ELF_T_OFF));
  }

  if (header != original || file.fd() < 0 || file.start() != 0) {
    open_repaired(header);
    return;
  }
  elf_.reset(elf_begin(file.fd(), ELF_C_READ, nullptr));
  if (!elf_) throw_libelf_error();
}

void ElfHandle::open_repaired(const std::string& header) {
  const std::size_t size = file_.size();
  const bool mappable = file_.fd() >= 0 && file_.start() % getpagesize() == 0;
  // Only the page of the header counts as memory of our own.
  void* pages =
      mappable ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file_.fd(), static_cast<off_t>(file_.start()))
               : mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages != MAP_FAILED) image_.reset(static_cast<char*>(pages), [size](char* at) { munmap(at, size); });
  if (!image_ || mprotect(pages, header.size(), PROT_READ | PROT_WRITE) != 0)
    throw BadFile("cannot be read (" + os::error_text(errno) + ")");
  if (!mappable) file_.read(0, pages, size);
  header.copy(image_.get(), header.size());
  elf_ = open_image(image_.get(), size);
}

Elf_Data* ElfHandle::unpack(std::size_t index, std::uint64_t most, std::uint64_t most_ratio) {
  Elf_Scn* section = elf_getscn(get(), index);
  GElf_Shdr header;
  GElf_Chdr packing;
  if (gelf_getshdr(section, &header) == nullptr) throw_libelf_error();
  check_unpacked_size(header.sh_size, most);
  // libelf is about to write to this section's header.
  if (image_ && mprotect(image_.get(), file_.size(), PROT_READ | PROT_WRITE) != 0)
    throw BadFile("has a damaged header");
  Elf_Data* data = elf_getdata(section, nullptr);
  if (data == nullptr) throw_libelf_error();
  const std::string_view raw(static_cast<const char*>(data->d_buf),
                             data->d_buf != nullptr ? data->d_size : 0);
  const bool gnu_style = (header.sh_flags & SHF_COMPRESSED) == 0;
  if (gnu_style) {
    packing = {.ch_type = ELFCOMPRESS_ZLIB,
               .ch_size = static_cast<Elf64_Xword>(dwelf_scn_gnu_compressed_size(section))};
  } else if (gelf_getchdr(section, &packing) == nullptr) {
    throw_libelf_error();
  }
  check_unpacked_size(packing.ch_size, most);
  check_packing_ratio(packing.ch_size, count_nonzero(raw), most_ratio);

  if ((gnu_style ? elf_compress_gnu(section, 0, 0) : elf_compress(section, 0, 0)) >= 0) {
    data = elf_getdata(section, nullptr);
    if (data == nullptr) throw_libelf_error();
    return data;
  }
  // libelf reads zstd only from 0.189 on, and Debian 12 has 0.188.
  if (packing.ch_type != kCompressedWithZstd) throw_libelf_error();
  std::string& contents = *unpacked_.emplace_back(std::make_unique<std::string>(
      unpack_zstd(raw.substr(gelf_fsize(get(), ELF_T_CHDR, 1, EV_CURRENT)), packing.ch_size)));
  data->d_buf = contents.data();
  data->d_size = header.sh_size = contents.size();
  data->d_type = ELF_T_BYTE;
  header.sh_flags &= ~std::uint64_t{SHF_COMPRESSED};
  if (gelf_update_shdr(section, &header) == 0) throw_libelf_error();
  return data;
}

std::size_t entry_size(bool wide, Elf_Type type) {
  return wide ? elf64_fsize(type, 1, EV_CURRENT) : elf32_fsize(type, 1, EV_CURRENT);
}

void each_table_piece(const Bytes& table, bool wide, Elf_Type type,
                      const std::function<void(Elf_Data*, int)>& use) {
  const std::size_t entry = entry_size(wide, type);
  const std::uint64_t entries = table.size() / entry;
  const std::uint64_t most = Bytes::kPiece / entry;
  // Each piece is made a small file in memory, with a handle of its own.
  std::string image = blank_header(wide);
  for (std::uint64_t first = 0; first < entries;) {
    const std::uint64_t count = std::min(most, entries - first);
    image.resize(kHeaderBytes + count * entry);
    table.read(first * entry, &image[kHeaderBytes], count * entry);
    const OwnedElf piece = open_image(image.data(), image.size());
    Elf_Data* data = elf_getdata_rawchunk(piece.get(), kHeaderBytes, count * entry, type);
    if (data == nullptr) throw_libelf_error();
    use(data, static_cast<int>(count));
    first += count;
    if (image.find_first_not_of('\0', kHeaderBytes) == std::string::npos)
      first = table.next_data(first * entry) / entry;
  }
}

}  // namespace pmc::symbols
