// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/symbols/jit_formats.h"

#include <unistd.h>

#include <array>
#include <charconv>
#include <utility>

#include "base/text/name_length.h"
#include "symbolizer/cfi/generated_frames.h"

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

void add_rules(JitPiece& piece, std::vector<code::JitRule> rules) {
  for (code::JitRule& rule : rules) rule.entry = piece.entries.size() - 1;
  piece.rules.insert(piece.rules.end(), rules.begin(), rules.end());
}

bool is_full(const JitPiece& piece, std::uint64_t from) {
  return piece.entries.size() == code::kJitPieceEntries || piece.reached - from >= code::kJitPieceBytes;
}

/// Takes a hexadecimal number and the blanks after it.
bool take_hex_field(std::string_view& line, std::uint64_t& value) {
  if (line.starts_with("0x") || line.starts_with("0X")) line.remove_prefix(2);
  const auto [end, error] = std::from_chars(line.data(), line.data() + line.size(), value, 16);
  line.remove_prefix(end - line.data());
  const std::size_t next = line.find_first_not_of(" \t");
  if (error != std::errc() || next == 0 || next == std::string_view::npos) return false;
  line.remove_prefix(next);
  return true;
}

void parse_map_line(std::string_view line, int memory, JitPiece& piece) {
  using namespace std::string_view_literals;
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  // Zeros are left where a file was emptied under a writer that went on at its old offset.
  line.remove_prefix(std::min(line.size(), line.find_first_not_of("\xEF\xBB\xBF \t\0"sv)));
  if (line.ends_with('\r')) line.remove_suffix(1);
  if (!take_hex_field(line, start) || !take_hex_field(line, size) || size > UINT32_MAX) return;
  add_jit_entry(piece, {.start = start}, std::max<std::uint64_t>(size, 1), line);
  std::array<char, unwind::kLongestTrampoline> code{};
  if (memory >= 0 && size <= code.size() &&
      pread(memory, code.data(), size, static_cast<off_t>(start)) == static_cast<ssize_t>(size))
    add_rules(piece, unwind::rules_of_trampoline({code.data(), size}));
}

void parse_perf_map(const Bytes& file, std::uint64_t from, const PerfMapOptions& options, JitPiece& piece) {
  constexpr std::uint64_t kStep = 65536;
  constexpr std::size_t kLongestKept = 4 * text::kMaxNameLength;
  std::string line;  // Its beginning only, if it is very long.
  for (std::uint64_t position = from; position < file.size();) {
    std::string bytes = file.text(position, std::min(kStep, file.size() - position));
    if (options.adds_newline && position + bytes.size() == file.size()) bytes += '\n';
    for (std::string_view rest = bytes; !rest.empty();) {
      const std::size_t end = std::min(rest.find('\n'), rest.size());
      const std::size_t zeros = line.empty() ? std::min(end, rest.find_first_not_of('\0')) : 0;
      line += rest.substr(zeros, std::min(end - zeros, kLongestKept - line.size()));
      position += end;
      if (position - piece.reached > code::kLongestJitLine) {
        piece.flaw = JitFlaw::long_line;
        return;
      }
      if (end == rest.size()) break;
      rest.remove_prefix(end + 1);
      piece.reached = ++position;
      parse_map_line(line, options.memory, piece);
      line.clear();
      piece.last_is_unended = !piece.entries.empty() && piece.entries.back().end > file.size();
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
constexpr std::uint32_t kUnwindingInfo = 4;
constexpr std::uint64_t kLongestUnwindingInfo = 1024;

/// `frames` is the .eh_frame that the last unwinding record had for the next code.
void parse_dump_record(ByteCursor cursor, std::uint32_t kind, Nanos time, std::string& frames,
                       JitPiece& piece) {
  const std::size_t body = cursor.left();
  if (kind == kCodeLoad && body > sizeof(DumpLoad)) {
    const auto load = cursor.take<DumpLoad>();
    const std::size_t before = piece.entries.size();
    add_jit_entry(piece, {.start = load.start, .time = time}, load.size, cursor.take_c_string());
    const std::string own_frames = std::exchange(frames, "");
    if (piece.entries.size() == before) return;
    std::vector<code::JitRule> rules = unwind::rules_of_jitdump_record(own_frames, load.size);
    if (rules.empty() && load.size <= std::min<std::uint64_t>(unwind::kLongestTrampoline, cursor.left()))
      rules = unwind::rules_of_trampoline(cursor.take_text(load.size));
    add_rules(piece, std::move(rules));
  } else if (kind == kUnwindingInfo) {
    const auto [size, index_size, mapped_size] = cursor.take<std::array<std::uint64_t, 3>>();
    frames = size <= kLongestUnwindingInfo ? cursor.take_text(size - std::min(size, index_size)) : "";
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
  std::string frames;
  // An unwinding record stays in one piece with its code, unless the writer is just between the two.
  for (bool awaits_code = false;
       (awaits_code || !is_full(piece, from)) && piece.reached + sizeof(DumpRecord) <= file.size();) {
    const std::uint64_t at = piece.reached;
    const auto record = buffer.get<DumpRecord>(at);
    if (record.size < sizeof record) return JitFlaw::malformed_record;
    if (record.size > file.size() - at) break;
    // The code itself follows the name, and only a trampoline's is of use.
    const std::size_t head =
        std::min<std::uint64_t>(record.size - sizeof record, sizeof(DumpLoad) + 2 * text::kMaxNameLength);
    const ByteCursor body(buffer.read(at + sizeof record, head));
    piece.reached += record.size;
    parse_dump_record(body, record.kind, timed ? static_cast<Nanos>(record.time) : 0, frames, piece);
    awaits_code = record.kind == kUnwindingInfo && !awaits_code;
  }
  return JitFlaw::none;
}

}  // namespace

JitPiece parse_jit_piece(const Bytes& file, code::JitFormat format, std::uint64_t from,
                         const PerfMapOptions& options) {
  JitPiece piece{.reached = from};
  try {
    if (format == code::JitFormat::jitdump) {
      piece.flaw = parse_jitdump(file, from, piece);
    } else {
      parse_perf_map(file, from, options, piece);
    }
  } catch (const BadFile&) {
    piece.flaw = JitFlaw::unreadable;
  }
  piece.more = is_full(piece, from) && piece.reached < file.size();
  return piece;
}

}  // namespace pmc::symbols
