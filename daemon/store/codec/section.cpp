// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/codec/section.h"

#include <zstd.h>

#include <memory>

namespace pmc::store {
namespace {

constexpr std::size_t kLargestSection = 256U << 20U;
/// A shorter column is not worth a zstd block, with its own code table, to itself.
constexpr std::size_t kShortestBlock = 200;

using Packer = std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)>;
using Unpacker = std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)>;

Packer make_packer(std::size_t size) {
  Packer packer(ZSTD_createCCtx(), ZSTD_freeCCtx);
  if (!packer) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(packer.get(), ZSTD_c_compressionLevel, 3);
  // Columns are mostly noise from a small alphabet, in which a short match costs more than it saves.
  ZSTD_CCtx_setParameter(packer.get(), ZSTD_c_strategy, ZSTD_fast);
  ZSTD_CCtx_setParameter(packer.get(), ZSTD_c_minMatch, 7);
  ZSTD_CCtx_setParameter(packer.get(), ZSTD_c_checksumFlag, 1);
  ZSTD_CCtx_setPledgedSrcSize(packer.get(), size);
  return packer;
}

void pack_bytes(ZSTD_CCtx* packer, std::string_view bytes, ZSTD_EndDirective then, ZSTD_outBuffer& out) {
  ZSTD_inBuffer in{bytes.data(), bytes.size(), 0};
  const std::size_t left = ZSTD_compressStream2(packer, &out, &in, then);
  if (ZSTD_isError(left) != 0 || in.pos != in.size || (then != ZSTD_e_continue && left != 0)) {
    throw Error("zstd cannot pack a window", "check that memory is not exhausted");
  }
}

std::string pack_columns(std::span<const Column> columns) {
  Column head;
  head.put(columns.size());
  std::size_t size = 0;
  for (const Column& column : columns) {
    head.put(column.bytes().size());
    size += column.bytes().size();
  }
  size += head.bytes().size();
  if (size > kLargestSection) throw Error("a window is larger than 256 MiB", "use a shorter --window");

  const Packer packer = make_packer(size);
  std::string frame(ZSTD_compressBound(size) + 32 * (columns.size() + 1), '\0');
  ZSTD_outBuffer out{frame.data(), frame.size(), 0};
  pack_bytes(packer.get(), head.bytes(), ZSTD_e_continue, out);
  for (const Column& column : columns) {
    const bool own_block = column.bytes().size() >= kShortestBlock;
    if (own_block) pack_bytes(packer.get(), {}, ZSTD_e_flush, out);
    pack_bytes(packer.get(), column.bytes(), own_block ? ZSTD_e_flush : ZSTD_e_continue, out);
  }
  pack_bytes(packer.get(), {}, ZSTD_e_end, out);
  frame.resize(out.pos);
  return frame;
}

std::string unpack_frame(std::string_view frame) {
  // Making a context takes longer than unpacking a summary.
  thread_local const Unpacker unpacker(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!unpacker) throw std::bad_alloc();
  const auto size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size == 0 || size > kLargestSection) throw_damaged("a section has no valid size");
  std::string bytes(size, '\0');
  if (ZSTD_decompressDCtx(unpacker.get(), bytes.data(), size, frame.data(), frame.size()) != size) {
    throw_damaged("a section fails its checksum");
  }
  return bytes;
}

}  // namespace

void throw_damaged(const char* what) {
  throw Damaged(what);
}

std::string_view ColumnReader::get_bytes(std::uint64_t size) {
  if (size > bytes_.left()) throw_damaged("some bytes are cut short");
  return bytes_.take_text(size);
}

void add_section(std::string& blob, Tag tag, std::span<const Column> columns) {
  Column section;
  section.put(static_cast<std::uint64_t>(tag));
  section.put_text(pack_columns(columns));
  blob += section.bytes();
}

Section::Section(std::string_view blob, Tag tag) {
  for (ColumnReader sections(blob); !sections.at_end() && !found();) {
    const std::uint64_t next = sections.get();
    const std::string_view frame = sections.get_text();
    if (next == static_cast<std::uint64_t>(tag)) bytes_ = unpack_frame(frame);
  }
  if (!found()) return;
  ColumnReader head(bytes_);
  std::vector<std::uint64_t> sizes;
  for (std::uint64_t left = head.get(); left > 0; --left) sizes.push_back(head.get());
  for (const std::uint64_t size : sizes) columns_.push_back(head.get_bytes(size));
}

void Section::require() const {
  if (!found()) throw_damaged("a section is missing");
}

ColumnReader Section::column(std::size_t index) const {
  return ColumnReader(index < columns_.size() ? columns_[index] : std::string_view());
}

}  // namespace pmc::store
