// SPDX-License-Identifier: GPL-2.0-or-later
// Named code, and who ran it. Nothing here is an absolute address or depends on a live process.
// Text is as the system gave it: any bytes, so each output format escapes it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace pmc {

/// Stored by number: add to it, never renumber.
enum class ModuleKind : std::uint8_t {
  unknown = 0,
  file = 1,
  kernel = 2,
  kernel_module = 3,
  vdso = 4,
  jit = 5,
  kernel_generated = 6,  ///< BPF programs and trampolines.
  idle = 7,              ///< A CPU that had nothing to do.
  unsampled = 8,         ///< Events that were counted, and that no sample stands for.
  /// One source file that an interpreter ran. The module's name is the language's, such as "[python]", and
  /// its path is the file's. Offsets, and the starts and sizes of functions, count lines.
  interpreted = 9,
};

/// What the modules of one kind have.
struct ModuleTraits {
  bool in_file = false;    ///< Its path names a file of machine code, which a query can read again.
  bool has_lines = false;  ///< Its offsets can lead to source lines.
  /// A function has one start, so two with the same name and different starts are different functions.
  bool lasting_offsets = false;
  const char* category = "";     ///< Whose code it is, as a flame graph colours it.
  const char* why_no_code = "";  ///< Why its instructions cannot be shown, unless it has lines.
};

/// A kind that a later release stored counts as unknown.
const ModuleTraits& traits_of(ModuleKind kind);

/// One build of one piece of code.
struct Module {
  ModuleKind kind = ModuleKind::unknown;
  /// Equal identities mean equal code and names at equal offsets. Some build systems give many builds one GNU
  /// build ID, so a file with one is "build-id:HEX+CODE+NAMES", with hashes of both. Stores may lack those.
  std::string identity;
  std::string name;  ///< As reports show it: "libc.so.6", "[kernel]", "[ext4]", "[unknown]".
  std::string path;  ///< Where it was seen; only a hint for finding it again.
  /// Why some of its code has no name, and the remedy; empty if there is nothing to say.
  std::string unnamed_reason;
  /// Its file has not been read yet, so its functions are bare offsets, and its identity may be provisional.
  /// A later window tells which module and functions they are.
  bool pending = false;
  /// The folder in which the store that it was read from keeps copies of its files, if that has any.
  std::string kept_in;
  bool operator==(const Module&) const = default;
};

inline constexpr std::string_view kBuildIdPrefix = "build-id:";

/// The endings of those copies. What comes before is the ID of the user who owned the code.
inline constexpr std::string_view kKeptCodeEnding = ".code";
inline constexpr std::string_view kKeptDebugEnding = ".debug";

/// The module's build ID in hexadecimal; empty if it has none.
std::string build_id_of(const Module& module);
/// An identity without its hashes.
std::string_view build_of(std::string_view identity);
/// Whether two identities stand for one build's code, as far as both tell. One file may have been stripped.
bool is_same_code(std::string_view identity, std::string_view other);

/// In the identity of an interpreted module whose functions' names tell them apart within their file.
inline constexpr std::string_view kQualifiedScheme = "-qualified:";

/// Ends the name of a body that the linker has made of several identical functions.
inline constexpr std::string_view kSharedSuffix = " [or identical]";

struct Function {
  std::uint32_t module = 0;  ///< An index into the window's modules.
  std::uint64_t start = 0;   ///< In the same space as a frame's offset.
  std::uint64_t size = 0;
  std::string name;   ///< Demangled and whole; "module+0xSTART" if it has none.
  bool named = true;  ///< If not, debug data that is found later may still name it.
  bool operator==(const Function&) const = default;
};

/// `module_name+0xOFFSET`, of no size: all that can be said of code whose file was not read.
Function bare_offset(std::uint64_t offset, const std::string& module_name);

/// One instruction, or one line of interpreted code. Code that nothing is known of has a function too, which
/// is not `named`.
struct Frame {
  std::uint32_t function = 0;  ///< An index into the window's functions.
  /// For a file, the offset in it. For the kernel and its modules, from the start of their text.
  /// For interpreted code, the number of the line.
  std::uint64_t offset = 0;
  bool operator==(const Frame&) const = default;
};

/// Tells where a bare offset of a pending module lies.
struct LateFrame {
  std::uint32_t pending = 0;  ///< An index into the window's modules.
  Frame frame;                ///< It has that offset, and its function's module is not pending.
  bool operator==(const LateFrame&) const = default;
};

/// A pending module, and those of its stored offsets that no late frame has been stored for.
struct PendingModule {
  Module module;
  std::vector<std::uint64_t> offsets;
  bool operator==(const PendingModule&) const = default;
};

/// An interpreter's process is called after what it runs too: "python3 [app.py]".
std::string process_name(const std::string& program, const std::string& script);
/// The reverse. The script is empty if there is none.
std::pair<std::string_view, std::string_view> split_process_name(std::string_view name);

/// A thread, under the names that it had when it was sampled.
struct Task {
  std::uint32_t pid = 0;
  std::uint32_t tid = 0;
  std::string process;
  std::string thread;
  std::string cgroup;     ///< Its path in the v2 hierarchy.
  std::string container;  ///< The runtime's name for it, or its systemd unit.
  bool operator==(const Task&) const = default;
};

}  // namespace pmc
