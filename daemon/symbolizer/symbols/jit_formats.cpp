// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/symbols/jit_formats.h"

#include <charconv>

#include "base/text/name_length.h"

namespace pmc::symbols {
namespace {

using code::JitEntry;
using code::JitFlaw;
using code::JitPiece;

void add_jit_entry(JitPiece& piece, JitEntry entry, std::uint64_t size, std::string_view name) {
  if (size == 0 || size > UINT32_MAX) return;
  const std::size_t before = piece.names.size();
  name = name.substr(0, name.find('\0'));
  if (name.size() > text::kMaxNameLength) {
    piece.names += text::cut_name(name);
  } else {
    piece.names += name;
  }
  entry.end = piece.reached;
  entry.size = size;
  entry.name_size = piece.names.size() - before;
  piece.entries.push_back(entry);
}

bool is_full(const JitPiece& piece, std::uint64_t from) {
  return piece.entries.size() == code::kJitPieceEntries || piece.reached - from >= code::kJitPieceBytes;
}

/// Takes a hexadecimal number and the blanks after it.
bool take_hex_field(std::string_view& line, std::uint64_t& value) {
  if (line.starts_with("0x")) line.remove_prefix(2);
  const auto [end, error] = std::from_chars(line.data(), line.data() + line.size(), value, 16);
  line.remove_prefix(end - line.data());
  const std::size_t next = line.find_first_not_of(" \t");
  if (error != std::errc() || next == 0 || next == std::string_view::npos) return false;
  line.remove_prefix(next);
  return true;
}

void parse_map_line(std::string_view line, JitPiece& piece) {
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  if (line.ends_with('\r')) line.remove_suffix(1);
  if (take_hex_field(line, start) && take_hex_field(line, size))
    add_jit_entry(piece, {.start = start}, size, line);
}

void parse_perf_map(const Bytes& file, std::uint64_t from, JitPiece& piece) {
  constexpr std::uint64_t kStep = 65536;
  constexpr std::size_t kLongestKept = 4 * text::kMaxNameLength;
  std::string line;  // Its beginning only, if it is very long.
  for (std::uint64_t position = from; position < file.size();) {
    const std::string bytes = file.text(position, std::min(kStep, file.size() - position));
    for (std::string_view rest = bytes; !rest.empty();) {
      const std::size_t end = std::min(rest.find('\n'), rest.size());
      line += rest.substr(0, std::min(end, kLongestKept - line.size()));
      position += end;
      if (position - piece.reached > code::kLongestJitLine) {
        piece.flaw = JitFlaw::long_line;
        return;
      }
      if (end == rest.size()) break;
      rest.remove_prefix(end + 1);
      piece.reached = ++position;
      parse_map_line(line, piece);
      line.clear();
      if (is_full(piece, from)) return;
    }
  }
}

struct DumpHeader {
  std::uint32_t magic, version, size, machine, padding, pid;
  std::uint64_t time, flags;
};
struct DumpRecord {
  std::uint32_t kind, size;
  std::uint64_t time;
};
struct DumpLoad {
  std::uint32_t pid, tid;
  std::uint64_t mapped_at, start, size, index;
};
struct DumpMove {
  std::uint32_t pid, tid;
  std::uint64_t mapped_at, old_start, start, size, index;
};
constexpr std::uint32_t kDumpMagic = 0x4A695444;
constexpr std::uint64_t kTimesAreCycles = 1;
constexpr std::uint32_t kCodeLoad = 0;
constexpr std::uint32_t kCodeMove = 1;

void parse_dump_record(ByteCursor cursor, std::uint32_t kind, Nanos time, JitPiece& piece) {
  const std::size_t body = cursor.left();
  if (kind == kCodeLoad && body > sizeof(DumpLoad)) {
    const auto load = cursor.take<DumpLoad>();
    add_jit_entry(piece, {.start = load.start, .time = time}, load.size, cursor.take_c_string());
  } else if (kind == kCodeMove && body >= sizeof(DumpMove)) {
    const auto move = cursor.take<DumpMove>();
    add_jit_entry(piece, {.start = move.start, .moved_from = move.old_start, .time = time}, move.size, "");
  }
}

JitFlaw parse_jitdump(const Bytes& file, std::uint64_t from, JitPiece& piece) {
  if (file.size() < sizeof(DumpHeader)) return JitFlaw::none;
  const auto header = file.get<DumpHeader>(0);
  if (header.magic != kDumpMagic || header.size < sizeof header) return JitFlaw::not_a_jitdump;
  if (header.size > file.size()) return JitFlaw::none;
  const bool timed = (header.flags & kTimesAreCycles) == 0;
  ReadBuffer buffer(file);
  piece.reached = std::max<std::uint64_t>(from, header.size);
  while (!is_full(piece, from) && piece.reached + sizeof(DumpRecord) <= file.size()) {
    const std::uint64_t at = piece.reached;
    const auto record = buffer.get<DumpRecord>(at);
    if (record.size < sizeof record) return JitFlaw::malformed_record;
    if (record.size > file.size() - at) break;
    // The code itself follows the name, and is not read.
    const std::size_t head =
        std::min<std::uint64_t>(record.size - sizeof record, sizeof(DumpLoad) + 2 * text::kMaxNameLength);
    const ByteCursor body(buffer.read(at + sizeof record, head));
    piece.reached += record.size;
    parse_dump_record(body, record.kind, timed ? static_cast<Nanos>(record.time) : 0, piece);
  }
  return JitFlaw::none;
}

}  // namespace

JitPiece parse_jit_piece(const Bytes& file, code::JitFormat format, std::uint64_t from) {
  JitPiece piece{.reached = from};
  try {
    if (format == code::JitFormat::jitdump) {
      piece.flaw = parse_jitdump(file, from, piece);
    } else {
      parse_perf_map(file, from, piece);
    }
  } catch (const BadFile&) {
    piece.flaw = JitFlaw::unreadable;
  }
  piece.more = is_full(piece, from) && piece.reached < file.size();
  return piece;
}

}  // namespace pmc::symbols
