// SPDX-License-Identifier: GPL-2.0-or-later
// The one way to ask what a program's bytes mean, while sampling and in queries.
//
// Anyone can craft the files that it is asked about, so it parses none: the program in symbolizer/ does, in a
// sandbox. A descriptor is borrowed for the length of the call.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/model/basics.h"
#include "base/model/frame.h"
#include "base/os/fd.h"
#include "code/instruction.h"
#include "code/jit/jit_piece.h"
#include "code/kept_table.h"
#include "code/lines/source_location.h"
#include "code/runtimes/runtime.h"
#include "code/unwind/table.h"

namespace pmc::code {

/// Stands for a table that the Symbolizer holds: a file's symbols, or its lines. Never 0.
using TableId = std::uint64_t;

/// An open file that a process has mapped.
struct ProgramFile {
  int fd = -1;
  std::uint64_t size = 0;
  std::string path;  ///< As the process saw it.
};

struct LoadedFile {
  bool loaded = false;
  bool not_elf = false;
  bool try_again = false;                     ///< It was not loaded, but through no fault of the file's.
  bool may_fetch = false;                     ///< It is stripped, and there is a debuginfod server to ask.
  std::string identity;                       ///< As in Module; empty if the file is too damaged to tell.
  std::string problem;                        ///< "cause; remedy", unless it was loaded.
  std::optional<unwind::Table> unwind_table;  ///< None if frame pointers are all that is left.
  std::uint64_t table_recipe = 0;  ///< For pack_table(); 0 if the table is not to be kept, or is already.
  bool holds_runtime = false;
};

/// The memory of a process that has a language runtime.
struct RuntimeMemory {
  int fd = -1;
  std::uint32_t pid = 0;
  std::uint32_t user = 0;
  std::string compartment;  ///< As in Input.
};

struct FileUse {
  TableId id = 0;
  Nanos last_sample = 0;
  bool idle = false;  ///< It is unlikely to be asked about soon.
};

/// A runtime's perf map or jitdump.
struct JitFile {
  int fd = -1;
  std::uint32_t pid = 0;
  Nanos started = 0;  ///< With `pid`, it tells the process from any other.
  std::uint32_t owner = 0;
  int memory = -1;  ///< As in ParseJitRequest.
};

/// Code to be named.
struct Lookup {
  std::uint64_t offset = 0;  ///< As Frame::offset.
  /// The link-time address, or 0. With it, a debug file alone can name the code.
  std::uint64_t address = 0;
};

struct Names {
  /// The table is not held, or the name is not yet demangled. A name may yet come.
  static constexpr std::uint32_t kAbsent = UINT32_MAX;

  std::vector<Function> functions;     ///< Demangled, with `module` left 0.
  std::vector<std::uint32_t> indices;  ///< For each lookup: into `functions`, or kAbsent.
  std::string unnamed_reason;          ///< As in Module.

  /// Null if the code is absent.
  [[nodiscard]] const Function* of(std::size_t lookup) const {
    return indices[lookup] < functions.size() ? &functions[indices[lookup]] : nullptr;
  }
};

/// How long to wait for names to be demangled. Those that are not ready are Names::kAbsent.
enum class Wait : std::uint8_t {
  briefly,     ///< At most 0.5 s for one table and 1.5 s for all, which refill in 5 s. The work goes on
               ///< afterwards.
  until_done,  ///< That is bounded too, since a table's bad names get one second of CPU time in all.
};

struct OpenedLines {
  TableId id = 0;
  bool build_found = false;
  std::string problem;  ///< "cause; remedy", if no line is known.
};

struct MachineCode {
  unsigned machine = 0;       ///< As in an ELF header.
  std::uint64_t address = 0;  ///< The link-time address of the first byte.
  std::string bytes;
  std::string problem;  ///< "cause; remedy", if the build that ran cannot be read.
};

/// Any thread may call, but only one at a time may ask about stored modules. A call that is given a file
/// or a module may block on a filesystem or a server, and holds up no other call meanwhile.
class Symbolizer : NonCopyable {
 public:
  /// `debug_dirs` are searched before /usr/lib/debug. With `unwind_tables`, loading compiles those too.
  explicit Symbolizer(std::vector<std::string> debug_dirs, bool unwind_tables = false);
  ~Symbolizer();

  /// Makes every call that needs a worker fail at once, now and for good. Names that are held stay.
  void cancel();

  /// The functions of a file. Code that has no name is `FILE+0xADDRESS`. A table of open_symbols() is always
  /// waited for.
  Names name(TableId id, std::span<const Lookup> lookups, Wait wait = Wait::briefly);
  /// For names from elsewhere, which are cut to text::kMaxNameLength. Results and allowances go by `id`,
  /// until forget(), and by the user who owns the names.
  void demangle(TableId id, std::uint32_t owner, Names& names, Wait wait = Wait::briefly);
  void forget(TableId id);

  // Code that is running.

  TableId new_id();
  /// Its identity as load() would give it, without waiting behind any load. It is empty if the file has no
  /// build ID, or if that cannot be read now.
  std::string identify(const ProgramFile& file);
  /// Reads the symbols of the file and of its debug file. The file may change or vanish afterwards.
  /// `root` is the process's root folder, or -1. The deadline is on CLOCK_MONOTONIC.
  LoadedFile load(TableId id, const ProgramFile& file, int root, Nanos deadline = INT64_MAX,
                  const ReadKeptTable& kept = {});
  /// Opens the separate debug file that has the file's DWARF, if there is one on this machine. It gives
  /// nothing if that cannot be told now.
  std::optional<os::Fd> open_debug_file(const ProgramFile& file, int root);
  /// As load(), for the vdso, which is the same in every 64-bit process.
  LoadedFile load_vdso(TableId id);
  /// Asks debuginfod about a loaded file, and returns whether that has brought new symbols.
  bool fetch(TableId id, const ProgramFile& file);
  /// Notes how these files are used, and keeps all tables within their bounds. Returns those of the files
  /// that are no longer held, sorted. Loading may have dropped them since the last call.
  std::vector<TableId> trim(const std::vector<FileUse>& files);
  /// Parses one piece. Throws WorkerError, and does so at once for a file that has killed a worker.
  JitPiece read_jit(const JitFile& file, const JitRequest& part);
  /// Looks at the start of a mapping, through `file.memory`. It fails as read_jit() does.
  Trampolines find_trampolines(const JitFile& file, std::uint64_t start);

  // Language runtimes, as in runtimes/runtime.h. These throw WorkerError.

  runtimes::Recognition recognise_runtime(const ProgramFile& file, std::uint64_t mapped_offset);
  runtimes::Attachment attach_runtime(const RuntimeMemory& memory, const runtimes::Recognition& file,
                                      std::uint64_t bias);
  runtimes::Answers name_runtime_code(const RuntimeMemory& memory, const runtimes::Attachment& attachment,
                                      const std::vector<runtimes::Question>& questions);

  // Stored modules. The very build that ran is looked for: at its path, in build-ID trees, and on debuginfod.

  /// For name(). It returns 0 if the symbols cannot be found, or if they are only those that stripping
  /// leaves and `even_stripped` is false.
  TableId open_symbols(const Module& module, bool even_stripped, Nanos deadline = INT64_MAX);
  OpenedLines open_lines(const Module& module);
  /// As in OpenedLines, but also one that a later call has met. From then on no line is known.
  const std::string& lines_problem(TableId lines);
  /// A location for each offset, which is empty if nothing is known.
  std::vector<lines::SourceLocation> locate(TableId lines, std::span<const std::uint64_t> offsets);
  /// What the compilation unit that holds `offset` says of one of its source files.
  lines::SourceFacts source_facts(TableId lines, std::uint64_t offset, const std::string& path);
  /// `size` bytes from the offset `start`, and as many of the next `extra` as the file has.
  MachineCode machine_code(const Module& module, std::uint64_t start, std::uint64_t size,
                           std::uint64_t extra);
  /// For what machine_code() gave last. Decoding takes up again at each of `starts`, which ascend and count
  /// from the code's first byte. Throws Error.
  std::vector<DecodedInstruction> disassemble(const MachineCode& code, std::vector<std::uint64_t> starts,
                                              Syntax syntax);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

/// For a command, whose user waits for it: lets this program's queries take minutes, and half of the
/// machine's memory. The lines of a very large program need that.
void allow_large_queries();
bool has_large_queries();

// A debuginfod server learns the build IDs of what runs here. Without one, the network is never used.

/// Throws UsageError unless these are URLs, with blanks between.
void check_debuginfod_servers(const std::string& urls);

/// Makes these the servers, whatever DEBUGINFOD_URLS said. It must first be called before any thread
/// starts. A program that never calls it follows the variable, and says so once on standard error.
void set_debuginfod_servers(const std::vector<std::string>& urls);

/// A line that tells who is asked, without passwords.
std::string debuginfod_notice();

}  // namespace pmc::code
