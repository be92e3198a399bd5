// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/symbols/file_names.h"

#include <algorithm>
#include <unordered_map>

#include "code/tables/name_table.h"
#include "symbolizer/cfi/cfi_reader.h"
#include "symbolizer/elf/decompress.h"
#include "symbolizer/symbols/elf_symbols.h"
#include "symbolizer/symbols/go_table.h"
#include "symbolizer/symbols/name_pool.h"
#include "symbolizer/symbols/plt.h"
#include "symbolizer/symbols/range_layers.h"

namespace pmc::symbols {
namespace {

class FunctionReader {
 public:
  FunctionReader(const ElfFile* code, const ElfFile* debug, const WorkFile& work_file)
      : work_file_(work_file) {
    if (code != nullptr && code->sections_damaged()) problem_ = "has damaged section headers";
    if (code != nullptr) attempt([&] { find_stubs(*code); });
    if (code != nullptr) attempt([&] { add_full(*code); });
    if (debug != nullptr) attempt([&] { add_full(*debug); });
    if (code == nullptr) return;
    if (stripped_) add_remains(*code);
    attempt([&] { add_stubs(*code); });
    add_bounds(*code);
  }

  /// Appends the pool and the ranges. Call it once.
  NameTableTrailer write(Scratch& table) {
    const Bytes runs = std::move(runs_).finish();
    pool_.write(table);
    NameTableTrailer trailer{.pool_size = static_cast<std::uint32_t>(table.size())};
    RangeLayers layers{
        std::move(named_stubs_).sorted(runs),
        std::move(functions_).sorted(runs),
        std::move(labels_).sorted(runs),
        std::move(bounds_).sorted(runs),
        stripped_,
        [this](std::uint32_t name, std::uint32_t other) { return is_better(name, other); },
        [this](std::uint32_t name, std::uint32_t other) { return are_different(name, other); }};
    flatten_layers(std::move(layers), [&](SymbolRange range) {
      if (range.name != SymbolRange::kNameless)
        range.name = pool_.offset_of(range.name & kNameBits) | (range.name & ~kNameBits);
      append_value(table, range);
      ++trailer.range_count;
    });
    return trailer;
  }

  /// Runs a part of the work. If it meets damage, the other parts are still of use.
  template <typename Part>
  bool attempt(Part part) {
    try {
      part();
      return true;
    } catch (const BadFile& damage) {
      if (problem_.empty()) problem_ = damage.what();
      return false;
    }
  }

  [[nodiscard]] bool stripped() const { return stripped_; }
  /// The first damage that was met, as in BadFile.
  [[nodiscard]] const std::string& problem() const { return problem_; }

 private:
  [[nodiscard]] bool is_better(std::uint32_t name, std::uint32_t other) const {
    // A section of one stub goes by the stub's name.
    if (((name | other) & kStubBit) != 0) return (name & kStubBit) != 0;
    return is_better_alias(pool_.start_of(name & kNameBits), pool_.start_of(other & kNameBits));
  }

  [[nodiscard]] bool are_different(std::uint32_t name, std::uint32_t other) const {
    return ((name | other) & kStubBit) == 0 &&
           are_different_functions(pool_.start_of(name & kNameBits), pool_.start_of(other & kNameBits),
                                   ((name | other) & kWeakBit) != 0);
  }

  void find_stubs(const ElfFile& file) {
    attempt([&] { dynamic_ = dynamic_symbols(file); });
    stubs_ = plt_stubs(file, dynamic_);
    for (const PltStub& stub : stubs_) {
      if (stub.resolver != 0) resolver_names_.emplace(stub.resolver, SymbolRange::kNameless);
    }
  }

  std::uint32_t first_dynamic_name() {
    if (!first_dynamic_name_) first_dynamic_name_ = pool_.add_table(dynamic_->strings);
    return *first_dynamic_name_;
  }

  void add_full(const ElfFile& file) {
    const auto symbols = full_symbols(file);
    if (!symbols) return;
    add_symbols(file, *symbols, pool_.add_table(symbols->strings));
    stripped_ = false;
  }

  /// What stripping leaves behind.
  void add_remains(const ElfFile& file) {
    // This comes first, since libelf can read a large one in place only at the start of the work file.
    attempt([&] {
      const Section* packed = file.section(".gnu_debugdata");
      if (packed == nullptr) return;
      const ElfFile inner(unpack_xz(file.bytes().slice(packed->offset, packed->size), work_file_));
      if (std::ranges::any_of(inner.sections(), &Section::compressed))
        throw BadFile("has a section that is compressed twice");
      add_full(inner);
    });
    if (dynamic_) attempt([&] { add_symbols(file, *dynamic_, first_dynamic_name()); });
    attempt([&] { add_go_functions(file); });
  }

  void add_go_functions(const ElfFile& file) {
    std::optional<GoTable> table = GoTable::of(file);
    if (!table) return;
    const std::uint32_t first_name = pool_.add_table(table->names());
    for (std::uint64_t index = 0; index < table->size(); ++index) {
      const GoTable::Function function = table->at(index);
      pool_.keep(first_name + function.name);
      functions_.add(function.address, function.size, first_name + function.name);
    }
  }

  /// How many bytes of code follow the symbol in its section; 0 if it is not code.
  static std::uint64_t room_after(const ElfFile& file, const ElfSymbols& table, const GElf_Sym& symbol) {
    const int type = GELF_ST_TYPE(symbol.st_info);
    const bool function = type == STT_FUNC || type == STT_GNU_IFUNC;
    if (symbol.st_shndx == SHN_UNDEF || (!function && type != STT_NOTYPE)) return 0;
    if (!table.has_sections || symbol.st_shndx == SHN_XINDEX) return function ? symbol.st_size : 0;
    if (symbol.st_shndx >= file.sections().size()) return 0;
    const Section& section = file.sections()[symbol.st_shndx];
    const std::uint64_t inside = symbol.st_value - section.address;
    return (section.flags & SHF_EXECINSTR) != 0 && inside < section.size ? section.size - inside : 0;
  }

  void add_symbols(const ElfFile& file, const ElfSymbols& symbols, std::uint32_t first_name) {
    symbols.each([&](const GElf_Sym& symbol) {
      const std::uint64_t room = std::min<std::uint64_t>(room_after(file, symbols, symbol), UINT32_MAX);
      if (room == 0 || symbol.st_name == 0 || symbol.st_name >= symbols.strings.size()) return;
      const std::uint32_t name = first_name + symbol.st_name;
      pool_.keep(name);
      if (symbol.st_size != 0) {
        functions_.add(symbol.st_value, std::min(symbol.st_size, room),
                       name | (GELF_ST_BIND(symbol.st_info) == STB_WEAK ? kWeakBit : 0));
      } else if (file.machine() != EM_AARCH64 || symbols.strings.get<char>(symbol.st_name) != '$') {
        labels_.add(symbol.st_value, room, name);  // arm64's $x and $d only mark code and data.
      }
      if (GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC) name_resolver(symbol.st_value, name);
    });
  }

  void name_resolver(std::uint64_t address, std::uint32_t name) {
    const auto found = resolver_names_.find(address);
    if (found != resolver_names_.end() &&
        (found->second == SymbolRange::kNameless || is_better(name, found->second)))
      found->second = name;
  }

  /// The stubs, and the rest of their sections (which bind lazily) under the sections' names.
  void add_stubs(const ElfFile& file) {
    if (stubs_.empty()) return;
    for (const std::string_view name : kPltSections) {
      const Section* section = file.section(name);
      if (section == nullptr) continue;
      const std::uint32_t place = pool_.add_table(Bytes(section->name));
      pool_.keep(place);
      named_stubs_.add(section->address, section->size, place);
    }
    for (const PltStub& stub : std::exchange(stubs_, {})) {
      std::uint32_t name = stub.resolver != 0 ? resolver_names_.at(stub.resolver) : SymbolRange::kNameless;
      if (stub.target != 0 && stub.target < dynamic_->strings.size())
        name = first_dynamic_name() + stub.target;
      if (name == SymbolRange::kNameless) continue;
      pool_.keep(name);
      named_stubs_.add(stub.start, stub.size, name | kStubBit);
    }
  }

  void add_bounds(const ElfFile& file) {
    try {
      for (const bool loaded : {true, false}) {
        unwind::CfiReader reader(loaded ? unwind::eh_frame_of(file) : unwind::debug_frame_of(file));
        while (const auto entry = reader.next())
          bounds_.add(entry->address, entry->size, SymbolRange::kNameless);
      }
    } catch (const Error&) {
      // Each record stands alone, so those read so far are good.
    }
  }

  const WorkFile work_file_;
  bool stripped_ = true;
  std::string problem_;
  NamePool pool_;
  Scratch runs_{work_file_};
  RangeSorter named_stubs_{runs_};
  RangeSorter functions_{runs_};
  RangeSorter labels_{runs_};
  RangeSorter bounds_{runs_};
  std::optional<ElfSymbols> dynamic_;
  std::optional<std::uint32_t> first_dynamic_name_;
  std::vector<PltStub> stubs_;
  /// The names of the indirect functions that stubs jump to, by the addresses of their resolvers.
  std::unordered_map<std::uint64_t, std::uint32_t> resolver_names_;
};

std::string explain_missing_names(const ElfFile& code, const std::string& refused_debug,
                                  const FunctionReader& functions) {
  if (!functions.problem().empty()) return explain_damage(functions.problem());
  if (!functions.stripped()) return "no symbol covers this code; give assembly functions a .type and a .size";
  if (!refused_debug.empty())
    return "it is stripped, and " + refused_debug +
           " is not from this build; install the matching debug file";
  if (code.build_id().empty() && code.section(".gnu_debuglink") == nullptr) {
    return "it is stripped and has no build ID or debug link; run a build that keeps its symbols";
  }
  return "it is stripped; install its debug symbols or set DEBUGINFOD_URLS, then report again";
}

}  // namespace

Bytes make_name_table(const ElfFile* code, const ElfFile* debug, const std::string& refused_debug,
                      const WorkFile& work_file) {
  FunctionReader functions(code, debug, work_file);
  Scratch table(work_file);
  NameTableTrailer trailer;
  if (!functions.attempt([&] { trailer = functions.write(table); })) table = Scratch(work_file);
  if (code != nullptr) {
    const Layout layout = code->layout();
    for (const Segment& segment : layout.loads()) append_value(table, segment);
    const std::string reason = explain_missing_names(*code, refused_debug, functions);
    table.append(reason);
    trailer.segment_count = layout.loads().size();
    trailer.reason_size = reason.size();
  }
  trailer.stripped = functions.stripped();
  append_value(table, trailer);
  return std::move(table).finish();
}

}  // namespace pmc::symbols
