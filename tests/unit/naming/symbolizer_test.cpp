// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/mman.h>

#include <fstream>

#include "base/os/file.h"
#include "base/text/hex.h"
#include "collect/naming/kernel_names.h"
#include "unit/naming/program.h"

namespace pmc::testing {
namespace {

using code::Names;
using code::Symbolizer;

std::string name_at(Symbolizer& symbolizer, code::TableId id, const code::Lookup& lookup) {
  const Names names = symbolizer.name(id, {&lookup, 1});
  if (names.of(0) != nullptr) return names.of(0)->name;
  return names.indices.at(0) == Names::kAbsent ? "absent" : "ambiguous";
}

}  // namespace

TEST_CASE("a loaded file names its code as nm does, even after it is gone") {
  const Program program;
  const bool unwind_tables = GENERATE(false, true);
  Symbolizer symbolizer({}, unwind_tables);
  const code::TableId id = symbolizer.new_id();
  const code::LoadedFile loaded = program.load(symbolizer, id);
  CHECK(build_of(loaded.identity) == "build-id:" + Program::build_id());
  CHECK(loaded.unwind_table.has_value() == unwind_tables);
  std::filesystem::resize_file(program.path, 0);

  const Symbol first = symbol("first");
  const Symbol second = symbol("second");
  const Names names = symbolizer.name(
      id, std::vector<code::Lookup>{{first.offset}, {first.offset + first.size - 1}, {second.offset + 1}});
  CHECK(names.indices == std::vector<std::uint32_t>{0, 0, 1});
  CHECK(names.functions == std::vector<Function>{{0, first.offset, first.size, "first"},
                                                 {0, second.offset, second.size, "second"}});
  symbolizer.forget(id);
  CHECK(name_at(symbolizer, id, {first.offset}) == "absent");
}

TEST_CASE("a stripped file's functions go by their addresses, unless it has a debug file") {
  const Program program;
  program.strip();
  const Symbol first = symbol("first");
  Symbolizer symbolizer({program.folder});
  program.load(symbolizer, 1);
  CHECK(name_at(symbolizer, 1, {first.offset + 1}) == fmt::format("app+{:#x}", first.address));
  CHECK(symbolizer.name(1, {}).unnamed_reason.starts_with("it is stripped; install"));
  program.install_debug_file();
  program.load(symbolizer, 2);
  CHECK(name_at(symbolizer, 2, {first.offset + 1}) == "first");
}

TEST_CASE("a file that is no program is told from a damaged one") {
  const Program program;
  const bool elf = GENERATE(false, true);
  std::filesystem::resize_file(program.path, 40);
  if (!elf) std::ofstream(program.path) << std::string(4096, 'x');
  Symbolizer symbolizer({});
  const code::LoadedFile loaded = program.load(symbolizer, 1);
  CHECK(!loaded.loaded);
  CHECK(loaded.not_elf == !elf);
  CHECK(loaded.problem.ends_with("; reinstall or rebuild it"));
}

TEST_CASE("the names of a kernel's Rust code are demangled") {
  const std::string mangled = "_RNvCs1234_6kernel4init";
  Symbolizer symbolizer({});
  Names warm{.functions = {{.name = mangled}}};  // So that no allowance of time can run out below.
  symbolizer.demangle(1, 0, warm, code::Wait::until_done);
  Window window;
  window.modules = {{ModuleKind::kernel}, {ModuleKind::kernel_module}, {ModuleKind::file}};
  window.functions = {{0, 0, 1, mangled}, {0, 1, 1, "schedule"}, {1, 0, 1, mangled}, {2, 0, 1, mangled}};
  collect::demangle_kernel_names(symbolizer, 1, window);
  CHECK(window.functions ==
        std::vector<Function>{
            {0, 0, 1, "kernel::init"}, {0, 1, 1, "schedule"}, {1, 0, 1, "kernel::init"}, {2, 0, 1, mangled}});
}

TEST_CASE("over its budget, the Symbolizer forgets the idle files that were sampled longest ago") {
  // With one name of 27 kB, 210 to 233 copies of the file fill the 6 MiB for idle ones.
  const Program program;
  std::ofstream(program.folder + "/names") << "main " << std::string(27'000, 'm') << "\n";
  output_of(fmt::format("objcopy --redefine-syms={}/names {}", program.folder, program.path));
  Symbolizer symbolizer({});
  std::vector<code::FileUse> uses;
  for (code::TableId id = 1; id <= 240; ++id) {
    program.load(symbolizer, id);
    uses.push_back({.id = id, .last_sample = 1000 - static_cast<Nanos>(id), .idle = id != 240});
    if (id == 200) CHECK(symbolizer.trim(uses).empty());
  }
  const std::vector<code::TableId> forgotten = symbolizer.trim(uses);
  REQUIRE((forgotten.size() >= 6 && forgotten.size() <= 29));
  CHECK(forgotten.front() == 240 - forgotten.size());
  CHECK(forgotten.back() == 239);
  CHECK(name_at(symbolizer, 239, {symbol("first").offset}) == "absent");
  CHECK(name_at(symbolizer, 240, {symbol("first").offset}) == "first");
}

TEST_CASE("a stored module's machine code is its file's, and never another build's") {
  const Program program;
  const Symbol second = symbol("second");
  const code::MachineCode code = Symbolizer({}).machine_code(program.module(), second.offset, 8, 4);
  CHECK(code.address == second.address);
  CHECK(text::to_hex(code.bytes) ==
        output_of(fmt::format("od -An -v -tx1 -j{} -N12 {} | tr -d ' '", second.offset, program.path)));
  const std::uint64_t size = std::filesystem::file_size(program.path);
  CHECK(Symbolizer({}).machine_code(program.module(), size - 5, 2, 32).bytes.size() == 5);
  CHECK(Symbolizer({}).machine_code(program.module(), size - 5, 6, 0).problem.find("cut short") !=
        std::string::npos);

  Module other = program.module();
  other.identity = "build-id:0123456789";
  CHECK(Symbolizer({})
            .machine_code(other, second.offset, 8, 0)
            .problem.starts_with(program.path + " is not the build that ran; "));
}

}  // namespace pmc::testing
