// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/codec/section.h"

#include <zstd.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "store/codec/column_layout.h"

namespace pmc::store {
namespace {

constexpr std::size_t kLargestSection = 256U << 20U;
/// A shorter column is not worth a zstd block, with its own code table, to itself.
constexpr std::size_t kShortestBlock = 200;
constexpr std::size_t kLongSection = 40U << 10U;
/// Added to the tag of a section whose columns have layouts.
constexpr std::uint64_t kLaidOutTag = 64;

using Packer = std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)>;
using Unpacker = std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)>;

Packer make_packer(std::size_t size, bool text) {
  Packer packer(ZSTD_createCCtx(), ZSTD_freeCCtx);
  if (!packer) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(packer.get(), ZSTD_c_compressionLevel, 3);
  if (!text) {
    // Numbers are mostly noise from a small alphabet, in which a short or distant match costs more than it
    // saves.
    ZSTD_CCtx_setParameter(packer.get(), ZSTD_c_minMatch, 7);
    ZSTD_CCtx_setParameter(packer.get(), ZSTD_c_hashLog, 6);
    ZSTD_CCtx_setParameter(packer.get(), ZSTD_c_searchLog, 1);
    // The faster strategies give a short block the code table of the one before, however badly that fits.
    ZSTD_CCtx_setParameter(packer.get(), ZSTD_c_strategy, size < kLongSection ? ZSTD_lazy : ZSTD_fast);
  }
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

/// The first piece is the head.
std::string pack_pieces(std::span<const std::string_view> pieces, bool text) {
  std::size_t size = 0;
  for (const std::string_view piece : pieces) size += piece.size();
  if (size > kLargestSection) throw Error("a window is larger than 256 MiB", "use a shorter --window");

  const Packer packer = make_packer(size, text);
  std::string frame(ZSTD_compressBound(size) + 32 * pieces.size(), '\0');
  ZSTD_outBuffer out{frame.data(), frame.size(), 0};
  for (const std::string_view piece : pieces) {
    const bool own_block = piece.size() >= kShortestBlock;
    if (own_block) pack_bytes(packer.get(), {}, ZSTD_e_flush, out);
    pack_bytes(packer.get(), piece, own_block ? ZSTD_e_flush : ZSTD_e_continue, out);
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

struct PackedSection {
  std::string_view frame;
  bool laid_out = false;
};

std::optional<PackedSection> find_section(std::string_view blob, Tag tag) {
  const auto plain = static_cast<std::uint64_t>(tag);
  for (ColumnReader sections(blob); !sections.at_end();) {
    const std::uint64_t next = sections.get();
    const std::string_view frame = sections.get_text();
    if (next == plain || next == plain + kLaidOutTag) return PackedSection{frame, next != plain};
  }
  return std::nullopt;
}

}  // namespace

void throw_damaged(const char* what) {
  throw Damaged(what);
}

std::string_view ColumnReader::get_bytes(std::uint64_t size) {
  if (size > bytes_.left()) throw_damaged("some bytes are cut short");
  return bytes_.take_text(size);
}

bool has_section(std::string_view blob, Tag tag) {
  return find_section(blob, tag).has_value();
}

void add_section(std::string& blob, Tag tag, std::span<const Column> columns) {
  std::vector<ColumnLayout> layouts;
  for (const Column& column : columns) layouts.push_back(best_layout(column.bytes()));
  const bool laid_out =
      std::ranges::any_of(layouts, [](ColumnLayout layout) { return layout != ColumnLayout::plain; });
  Column head;
  head.put(columns.size());
  std::vector<ColumnParts> parts(columns.size());
  std::vector<std::string_view> pieces(1);
  const auto add_piece = [&](std::string_view piece) { head.put(pieces.emplace_back(piece).size()); };
  for (std::size_t index = 0; index < columns.size(); ++index) {
    if (laid_out) head.put(static_cast<std::uint8_t>(layouts[index]));
    if (layouts[index] == ColumnLayout::plain) {
      add_piece(columns[index].bytes());
      continue;
    }
    parts[index] = lay_out(columns[index].bytes(), layouts[index]);
    add_piece(parts[index].first);
    add_piece(parts[index].second);
  }
  pieces.front() = head.bytes();
  Column section;
  section.put(static_cast<std::uint64_t>(tag) + (laid_out ? kLaidOutTag : 0));
  section.put_text(pack_pieces(pieces, tag == Tag::packed_functions));
  blob += section.bytes();
}

Section::Section(std::string_view blob, Tag tag) {
  if (const auto packed = find_section(blob, tag)) {
    bytes_ = unpack_frame(packed->frame);
    find_columns(packed->laid_out);
  }
}

void Section::find_columns(bool laid_out) {
  struct Shape {
    ColumnLayout layout = ColumnLayout::plain;
    std::uint64_t first = 0;
    std::uint64_t second = 0;
  };
  ColumnReader head(bytes_);
  std::vector<Shape> shapes;
  for (std::uint64_t left = head.get(); left > 0; --left) {
    Shape& shape = shapes.emplace_back();
    if (laid_out) shape.layout = static_cast<ColumnLayout>(head.get8());
    shape.first = head.get();
    if (shape.layout != ColumnLayout::plain) shape.second = head.get();
  }
  restored_.reserve(laid_out ? shapes.size() : 0);  // So that none moves.
  for (const Shape& shape : shapes) {
    std::string_view& column = columns_.emplace_back(head.get_bytes(shape.first));
    if (shape.layout != ColumnLayout::plain)
      column = restored_.emplace_back(restore_column(shape.layout, column, head.get_bytes(shape.second)));
  }
}

void Section::require() const {
  if (!found()) throw_damaged("a section is missing");
}

ColumnReader Section::column(std::size_t index) const {
  return ColumnReader(index < columns_.size() ? columns_[index] : std::string_view());
}

}  // namespace pmc::store
