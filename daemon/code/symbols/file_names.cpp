// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/symbols/file_names.h"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "code/elf/decompress.h"
#include "code/symbols/elf_symbols.h"
#include "code/symbols/frame_bounds.h"
#include "code/symbols/go_functions.h"
#include "code/symbols/plt.h"

namespace pmc::symbols {
namespace {

using Ranges = std::vector<SymbolRange>;

/// Makes sorted ranges disjoint: where one lies within another, the inner one wins.
Ranges flatten(const Ranges& sorted) {
  Ranges flat;
  flat.reserve(sorted.size());
  Ranges open;
  std::uint64_t reached = 0;
  const auto emit_until = [&](std::uint64_t limit) {
    for (; !open.empty(); open.pop_back()) {
      const std::uint64_t end = std::min(open.back().end(), limit);
      if (end > reached)
        flat.push_back({reached, static_cast<std::uint32_t>(end - reached), open.back().name});
      reached = std::max(reached, end);
      if (open.back().end() > limit) break;
    }
    reached = limit;
  };
  for (const SymbolRange& range : sorted) {
    emit_until(range.start);
    open.push_back(range);
  }
  emit_until(UINT64_MAX);
  return flat;
}

/// Adds the parts of `weaker` that `stronger` leaves free. Both are sorted and disjoint.
void fill_gaps(Ranges& stronger, const Ranges& weaker) {
  const std::size_t count = stronger.size();
  std::size_t next = 0;
  for (const SymbolRange& range : weaker) {
    for (std::uint64_t at = range.start; at < range.end();) {
      while (next < count && stronger[next].end() <= at) ++next;
      const SymbolRange taken = next < count ? stronger[next] : SymbolRange{UINT64_MAX, 0};
      const std::uint64_t end = std::min(range.end(), taken.start);
      if (end > at) stronger.push_back({at, static_cast<std::uint32_t>(end - at), range.name});
      at = taken.end();
    }
  }
  std::ranges::inplace_merge(stronger, stronger.begin() + static_cast<std::ptrdiff_t>(count), {},
                             &SymbolRange::start);
}

/// The start of the first of the sorted ranges after `address`.
std::uint64_t next_start(const Ranges& ranges, std::uint64_t address) {
  const auto next = std::ranges::upper_bound(ranges, address, {}, &SymbolRange::start);
  return next == ranges.end() ? UINT64_MAX : next->start;
}

struct ElfFunctions {
  SymbolTable table;     ///< By link-time address.
  bool stripped = true;  ///< No full symbol table was found.
  std::string problem;   ///< The first damage that was met, as in BadFile.
};

/// In order of trust: PLT stubs, symbols with a size, labels without one, and the nameless bounds of the
/// unwind data. A damaged part costs only the names in it.
class FunctionReader {
 public:
  ElfFunctions read(const ElfFile* code, const ElfFile* debug) && {
    if (code != nullptr && code->sections_damaged()) result_.problem = "has damaged section headers";
    if (code != nullptr) attempt([&] { add_full(*code); });
    if (debug != nullptr) attempt([&] { add_full(*debug); });
    if (code != nullptr && result_.stripped) add_remains(*code);
    if (code != nullptr) attempt([&] { stubs_ = plt_stubs(*code); });
    if (code != nullptr) bounds_ = frame_bounds(*code);
    attempt([&] { combine(code != nullptr ? code : debug); });
    return std::move(result_);
  }

 private:
  template <typename Part>
  void attempt(Part part) {
    try {
      part();
    } catch (const BadFile& damage) {
      if (result_.problem.empty()) result_.problem = damage.what();
    }
  }

  void add_full(const ElfFile& file) {
    const auto symbols = full_symbols(file);
    if (!symbols) return;
    add_symbols(file, *symbols);
    result_.stripped = false;
  }

  /// What stripping leaves behind.
  void add_remains(const ElfFile& file) {
    attempt([&] {
      if (const auto exports = dynamic_symbols(file)) add_symbols(file, *exports);
    });
    attempt([&] {
      const Section* packed = file.section(".gnu_debugdata");
      if (packed != nullptr) add_full(ElfFile(decompress(file.contents(*packed), Packing::xz)));
    });
    attempt([&] {
      const Ranges functions = go_functions(file, pool_);
      sized_.insert(sized_.end(), functions.begin(), functions.end());
    });
  }

  /// How many bytes of code follow the symbol in its section; 0 if it is not code.
  static std::uint64_t room_after(const ElfFile& file, const ElfSymbol& symbol) {
    const bool function = symbol.type == STT_FUNC || symbol.type == STT_GNU_IFUNC;
    if (symbol.section == SHN_UNDEF || (!function && symbol.type != STT_NOTYPE)) return 0;
    if (file.sections().empty() || symbol.section == SHN_XINDEX) return function ? symbol.size : 0;
    if (symbol.section >= file.sections().size()) return 0;
    const Section& section = file.sections()[symbol.section];
    const std::uint64_t inside = symbol.address - section.address;
    return (section.flags & SHF_EXECINSTR) != 0 && inside < section.size ? section.size - inside : 0;
  }

  void add_symbols(const ElfFile& file, const ElfSymbols& symbols) {
    const std::uint64_t first_name = pool_.size();
    pool_.append(symbols.strings);
    add_name(pool_, "");
    each_record(symbols.entries, symbols.entry_size(), [&](ByteCursor cursor) {
      const ElfSymbol symbol = symbols.take(cursor);
      const std::uint64_t room = std::min<std::uint64_t>(room_after(file, symbol), UINT32_MAX);
      if (room == 0 || symbol.name == 0 || symbol.name >= symbols.strings.size()) return;
      const auto name = static_cast<std::uint32_t>(first_name + symbol.name);
      if (symbol.size != 0) {
        add_range(sized_, symbol.address, std::min(symbol.size, room), name);
      } else if (file.machine() != EM_AARCH64 || symbols.strings.get<char>(symbol.name) != '$') {
        add_range(labels_, symbol.address, room, name);  // arm64's $x and $d only mark code and data.
      }
      if (symbol.type == STT_GNU_IFUNC) add_range(indirect_, symbol.address, 1, name);
    });
  }

  /// Sorts, outer ranges first, and keeps one name of each set of aliases.
  static void drop_aliases(Ranges& ranges, const Bytes& names) {
    constexpr int kMostCompared = 16;
    std::ranges::sort(ranges, [](const SymbolRange& a, const SymbolRange& b) {
      return std::tie(a.start, b.size, a.name) < std::tie(b.start, a.size, b.name);
    });
    std::size_t kept = 0;
    int compared = 0;
    for (const SymbolRange& range : ranges) {
      SymbolRange* last = kept > 0 ? &ranges[kept - 1] : nullptr;
      if (last == nullptr || last->start != range.start || last->size != range.size) {
        ranges[kept++] = range;
        compared = 0;
      } else if (++compared < kMostCompared &&
                 is_better_alias(names.c_string(range.name), names.c_string(last->name))) {
        last->name = range.name;
      }
    }
    ranges.resize(kept);
  }

  /// A label reaches to the next thing that is known to begin. Without unwind data to vouch for
  /// that, a stripped file may hide any number of functions in between, so there it names nothing.
  Ranges bound_labels(const Ranges& functions) const {
    Ranges bounded;
    for (const SymbolRange& label : labels_) {
      if (find_range(functions, label.start) != nullptr) continue;
      const SymbolRange* frame = find_range(bounds_, label.start);
      if (frame == nullptr && result_.stripped) continue;
      const std::uint64_t end =
          std::min({label.end(), next_start(labels_, label.start), next_start(functions, label.start),
                    frame != nullptr ? frame->end() : next_start(bounds_, label.start)});
      if (bounded.empty() || bounded.back().end() <= label.start) {
        add_range(bounded, label.start, end - label.start, label.name);
      }
    }
    return bounded;
  }

  /// The stubs, and the rest of their sections (which bind lazily) under the sections' names.
  Ranges name_stubs(const ElfFile& file, const Bytes& names, Scratch& pool) const {
    Ranges named;
    for (const Section& section : file.sections()) {
      if (is_plt(section) && !stubs_.empty())
        add_range(named, section.address, section.size, add_name(pool, section.name));
    }
    for (const PltStub& stub : stubs_) {
      const SymbolRange* chooser = stub.resolver != 0 ? find_range(indirect_, stub.resolver) : nullptr;
      std::string target = chooser != nullptr ? names.c_string(chooser->name) : stub.target;
      target.resize(std::min(target.size(), target.find('@')));
      if (!target.empty()) add_range(named, stub.start, stub.size, add_name(pool, target + "@plt"));
    }
    std::ranges::stable_sort(named, {}, &SymbolRange::start);
    return flatten(named);
  }

  void combine(const ElfFile* file) {
    if (file == nullptr) return;
    const Bytes names = pool_.so_far();
    for (Ranges* ranges : {&sized_, &labels_, &indirect_}) drop_aliases(*ranges, names);
    Ranges functions = name_stubs(*file, names, pool_);
    fill_gaps(functions, flatten(std::exchange(sized_, {})));
    fill_gaps(functions, bound_labels(functions));
    fill_gaps(functions, std::exchange(bounds_, {}));
    result_.table = SymbolTable(std::move(functions), std::move(pool_).finish());
  }

  ElfFunctions result_;
  Scratch pool_;
  Ranges sized_;
  Ranges labels_;    ///< Each reaches to the end of its section.
  Ranges indirect_;  ///< The resolvers of indirect functions.
  Ranges bounds_;
  std::vector<PltStub> stubs_;
};

std::string explain_missing_names(const ElfFile& code, const DebugFile& debug,
                                  const ElfFunctions& functions) {
  if (functions.problem == kNoRoomForScratch) {
    return "the file " + functions.problem + "; free some in /var/tmp, or set TMPDIR";
  }
  if (!functions.problem.empty()) return "the file " + functions.problem + "; reinstall or rebuild it";
  if (!functions.stripped) return "no symbol covers this code; give assembly functions a .type and a .size";
  if (!debug.refused.empty()) {
    return "it is stripped, and " + debug.refused +
           " is not from this build; install the matching debug file";
  }
  if (code.build_id().empty() && code.section(".gnu_debuglink") == nullptr) {
    return "it is stripped and has no build ID or debug link; run a build that keeps its symbols";
  }
  return "it is stripped; install its debug symbols or set DEBUGINFOD_URLS, then report again";
}

}  // namespace

FileNames::FileNames(const ElfFile* code, const DebugFile& debug, std::string module_name)
    : module_name_(std::move(module_name)), layout_(code != nullptr ? code->layout() : Layout()) {
  ElfFunctions functions = FunctionReader().read(code, debug.file ? &*debug.file : nullptr);
  if (code != nullptr) unnamed_reason_ = explain_missing_names(*code, debug, functions);
  table_ = std::move(functions.table);
  stripped_ = functions.stripped;
}

Function FileNames::function_at(std::uint64_t offset, std::uint64_t known_address) const {
  const auto address = known_address != 0 ? known_address : layout_.address_of(offset);
  if (!address) return bare_offset(offset, module_name_);
  const SymbolRange* found = table_.find(*address);
  const SymbolRange range =
      found != nullptr && *address - found->start <= offset ? *found : SymbolRange{*address, 1};
  Function function{.start = offset - (*address - range.start), .size = range.size};
  function.name = table_.name_of(range);
  function.named = !function.name.empty();
  if (!function.named) function.name = fmt::format("{}+{:#x}", module_name_, range.start);
  return function;
}

}  // namespace pmc::symbols
