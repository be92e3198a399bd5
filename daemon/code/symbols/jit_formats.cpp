// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/symbols/jit_formats.h"

#include <charconv>

#include "code/jit/jit_table.h"

namespace pmc::symbols {
namespace {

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

void parse_map_line(std::string_view line, const JitSink& sink) {
  JitCode code;
  if (line.ends_with('\r')) line.remove_suffix(1);
  if (!take_hex_field(line, code.start) || !take_hex_field(line, code.size)) return;
  code.name = line;
  sink(code);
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

void parse_dump_record(ByteCursor cursor, const DumpRecord& record, std::optional<Nanos> time,
                       const JitSink& sink) {
  const std::size_t body = cursor.left();
  if (record.kind == kCodeLoad && body > sizeof(DumpLoad)) {
    const auto load = cursor.take<DumpLoad>();
    const std::string_view name = cursor.take_c_string();
    sink({load.start, load.size, name, time});
  } else if (record.kind == kCodeMove && body >= sizeof(DumpMove)) {
    const auto move = cursor.take<DumpMove>();
    sink({move.start, move.size, "", time, move.old_start});
  }
}

}  // namespace

std::uint64_t parse_perf_map(const Bytes& file, std::uint64_t from, const JitSink& sink) {
  std::string line;  // Its beginning only, if it is very long.
  std::uint64_t position = from;
  std::uint64_t whole = from;
  file.slice(from, file.size() - from).each_piece([&](std::string_view piece) {
    while (!piece.empty()) {
      const std::size_t end = piece.find('\n');
      if (line.size() < 2 * JitTable::kLongestName) line += piece.substr(0, end);
      const std::size_t used = end == std::string_view::npos ? piece.size() : end + 1;
      piece.remove_prefix(used);
      position += used;
      if (end == std::string_view::npos) break;
      parse_map_line(line, sink);
      line.clear();
      whole = position;
    }
  });
  return whole;
}

std::uint64_t parse_jitdump(const Bytes& file, std::uint64_t from, const JitSink& sink) {
  if (file.size() < sizeof(DumpHeader)) return 0;
  const auto header = file.get<DumpHeader>(0);
  if (header.magic != kDumpMagic || header.size < sizeof header) throw BadFile("is not a jitdump");
  ReadBuffer buffer(file);
  for (std::uint64_t at = std::max<std::uint64_t>(from, header.size);;) {
    if (at + sizeof(DumpRecord) > file.size()) return std::min(at, file.size());
    const auto record = buffer.get<DumpRecord>(at);
    if (record.size < sizeof record) throw BadFile("has a malformed record");
    if (record.size > file.size() - at) return at;
    const bool timed = (header.flags & kTimesAreCycles) == 0;
    // The code itself follows the name, and is not read.
    const std::size_t head =
        std::min<std::uint64_t>(record.size - sizeof record, sizeof(DumpLoad) + JitTable::kLongestName);
    parse_dump_record(ByteCursor(buffer.read(at + sizeof record, head)), record,
                      timed ? std::optional(static_cast<Nanos>(record.time)) : std::nullopt, sink);
    at += record.size;
  }
}

}  // namespace pmc::symbols
