// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/tables/kallsyms.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>

#include "base/model/frame.h"
#include "base/os/file.h"
#include "base/text/hex.h"

namespace pmc::symbols {
namespace {

using namespace std::string_view_literals;

constexpr std::uint64_t kKernelPage = 4096;

/// Names that the linker script gives to a boundary, which a function may share.
bool marks_boundary(std::string_view name) {
  return name == "_text" || name == "_stext" || name.ends_with("_text_start") || name.ends_with("_text_end");
}

bool is_better_kernel_alias(std::string_view name, std::string_view other) {
  if (marks_boundary(name) != marks_boundary(other)) return marks_boundary(other);
  // init_module and cleanup_module are aliases that every module has.
  const auto generic = [](std::string_view alias) {
    return alias == "init_module" || alias == "cleanup_module";
  };
  return generic(name) != generic(other) ? generic(other) : is_better_alias(name, other);
}

/// Each function ends where the next begins, and the last at `end`.
void end_at_next(std::vector<SymbolRange>& ranges, std::uint64_t end) {
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    const std::uint64_t next = i + 1 < ranges.size() ? ranges[i + 1].start : end;
    ranges[i].size = std::min<std::uint64_t>(next - ranges[i].start, UINT32_MAX);
  }
}

std::uint64_t page_end(std::uint64_t address) {
  return (address | (kKernelPage - 1)) + 1;
}

/// Addresses in the order read; the name of the last is held back in case a better alias follows.
struct Starts {
  std::vector<SymbolRange> ranges;
  std::string last_name;
};

void add_start(Starts& starts, Scratch& pool, std::uint64_t address, std::string_view name) {
  if (!starts.ranges.empty() && starts.ranges.back().start == address) {
    if (is_better_kernel_alias(name, starts.last_name)) starts.last_name = name;
    return;
  }
  if (!starts.ranges.empty()) starts.ranges.back().name = add_name(pool, starts.last_name);
  add_range(starts.ranges, address, 1, SymbolRange::kNameless);
  starts.last_name = name;
}

std::vector<SymbolRange> close_starts(Starts& starts, Scratch& pool) {
  if (!starts.ranges.empty()) starts.ranges.back().name = add_name(pool, starts.last_name);
  if (!std::ranges::is_sorted(starts.ranges, {}, &SymbolRange::start))
    std::ranges::stable_sort(starts.ranges, {}, &SymbolRange::start);
  const auto repeats = std::ranges::unique(starts.ranges, {}, &SymbolRange::start);
  starts.ranges.erase(repeats.begin(), repeats.end());
  return std::move(starts.ranges);
}

class KallsymsParser {
 public:
  explicit KallsymsParser(bool core) : wants_core_(core) {
    constexpr std::size_t kUsualMost = 200'000;  // Pages that stay untouched cost nothing.
    if (core) core_.ranges.reserve(kUsualMost);
  }

  void parse_line(std::string_view line) {
    std::uint64_t address = 0;
    line.remove_prefix(std::from_chars(line.data(), line.data() + line.size(), address, 16).ptr -
                       line.data());
    if (address == 0 || line.size() < 4) return;
    const char type = line[1];
    const std::size_t tab = std::min(line.find("\t["), line.size());
    if (tab < 4) return;
    const std::string_view name = line.substr(3, tab - 3);
    const bool in_core = tab == line.size();
    if (in_core && name == "_stext") result_.text_start = address;
    if (in_core && name == "_etext") result_.text_end = address;
    if ((type != 't' && type != 'T' && type != 'w' && type != 'W') || name.starts_with('$')) return;
    if (in_core) {
      // The padding before each function has a symbol too, which would double the table.
      if (wants_core_ && !name.starts_with("__pfx_")) add_start(core_, core_names_, address, name);
      return;
    }
    const std::string_view owner = line.substr(tab + 2, line.find(']', tab) - tab - 2);
    auto found = others_.find(owner);
    if (found == others_.end()) found = others_.emplace(owner, Starts()).first;
    add_start(found->second, other_names_, address, name);
  }

  KernelSymbols finish() && {
    std::vector<SymbolRange> core = close_starts(core_, core_names_);
    std::erase_if(core, [&](const SymbolRange& function) {
      return function.start < result_.text_start || function.start >= result_.text_end;
    });
    end_at_next(core, result_.text_end);
    result_.core = SymbolTable(std::move(core), std::move(core_names_).finish());

    std::vector<std::uint64_t> all_starts;
    for (auto& [owner, starts] : others_) {
      const auto& ranges = result_.others[owner] = close_starts(starts, other_names_);
      for (const SymbolRange& range : ranges) all_starts.push_back(range.start);
    }
    std::ranges::sort(all_starts);
    constexpr std::uint64_t kLongestFunction = 16 * kKernelPage;
    for (auto& [owner, ranges] : result_.others) {
      for (std::size_t i = 0; i < ranges.size(); ++i) {
        const std::uint64_t start = ranges[i].start;
        const auto after = std::ranges::upper_bound(all_starts, start);
        const std::uint64_t next = after == all_starts.end() ? UINT64_MAX : *after;
        const bool continues =
            i + 1 < ranges.size() && ranges[i + 1].start == next && next - start <= kLongestFunction;
        ranges[i].size = (continues ? next : std::min(next, page_end(start))) - start;
      }
    }
    result_.other_names = std::move(other_names_).finish();
    return std::move(result_);
  }

 private:
  bool wants_core_;
  KernelSymbols result_;
  Starts core_;
  Scratch core_names_;
  std::map<std::string, Starts, std::less<>> others_;
  Scratch other_names_;
};

}  // namespace

KernelSymbols read_kallsyms(const std::string& path, bool core) {
  std::vector<char> buffer(Bytes::kPiece);
  const std::unique_ptr<FILE, int (*)(FILE*)> file(fopen(path.c_str(), "re"), fclose);
  if (!file || setvbuf(file.get(), buffer.data(), _IOFBF, buffer.size()) != 0) return {};
  KallsymsParser parser(core);
  try {
    // The kernel's names have at most 512 bytes.
    for (std::array<char, 1024> line; fgets_unlocked(line.data(), line.size(), file.get()) != nullptr;)
      parser.parse_line({line.data(), std::strcspn(line.data(), "\n")});
    return std::move(parser).finish();
  } catch (const BadFile&) {
    return {};
  }
}

std::string identity_in_notes(const std::string& path, const std::string& otherwise) {
  const std::string notes = os::read_file(path).value_or("");
  ByteCursor cursor(notes);
  const auto take_padded = [&](std::uint64_t size) {
    return cursor.take_text((size + 3) / 4 * 4).substr(0, size);
  };
  while (!cursor.at_end()) {
    const auto note = cursor.take<Elf64_Nhdr>();
    const std::string_view owner = take_padded(note.n_namesz);
    const std::string_view value = take_padded(note.n_descsz);
    if (note.n_type == NT_GNU_BUILD_ID && owner == "GNU\0"sv && !value.empty())
      return std::string(kBuildIdPrefix) + text::to_hex(value);
  }
  return otherwise;
}

}  // namespace pmc::symbols
