// SPDX-License-Identifier: GPL-2.0-or-later
// Copies of named_program.c's program, and what binutils say of them.
#pragma once

#include <fcntl.h>
#include <fmt/core.h>

#include <cstdio>
#include <filesystem>
#include <sstream>

#include "base/os/fd.h"
#include "code/symbolizer.h"
#include "unit/catch.h"

namespace pmc::testing {

/// The output of a shell command that must succeed, without the last line's end.
inline std::string output_of(const std::string& command) {
  FILE* pipe = popen(command.c_str(), "r");
  REQUIRE(pipe != nullptr);
  std::string output;
  for (int next = 0; (next = fgetc(pipe)) != EOF;) output += static_cast<char>(next);
  REQUIRE(pclose(pipe) == 0);
  if (output.ends_with('\n')) output.pop_back();
  return output;
}

struct Symbol {
  std::uint64_t address = 0;
  std::uint64_t offset = 0;  ///< Not the address, since the program is not position-independent.
  std::uint64_t size = 0;
};

inline Symbol symbol(const std::string& name) {
  Symbol found;
  std::istringstream(output_of("nm -S " NAMED_PROGRAM " | grep ' " + name + "$'")) >> std::hex >>
      found.address >> found.size;
  const std::string head = output_of("objdump -dF " NAMED_PROGRAM " | grep '^0.* <" + name + "> '");
  found.offset = std::stoull(head.substr(head.rfind("0x")), nullptr, 16);
  return found;
}

/// A copy in a folder of its own.
struct Program {
  Program() {
    REQUIRE(mkdtemp(folder.data()) != nullptr);
    path = folder + "/app";
    std::filesystem::copy_file(NAMED_PROGRAM, path);
  }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() { std::filesystem::remove_all(folder); }

  static std::string build_id() {
    return output_of("readelf -n " NAMED_PROGRAM " | sed -n 's/.*Build ID: //p'");
  }
  [[nodiscard]] Module module() const { return {ModuleKind::file, "build-id:" + build_id(), "app", path}; }
  void strip() const { output_of("strip " + path); }
  /// Makes `folder` a build-ID tree.
  void install_debug_file() const {
    const std::string tree = folder + "/.build-id/" + build_id().substr(0, 2);
    std::filesystem::create_directories(tree);
    output_of("objcopy --only-keep-debug " NAMED_PROGRAM " " + tree + "/" + build_id().substr(2) + ".debug");
  }
  code::LoadedFile load(code::Symbolizer& symbolizer, code::TableId id) const {
    const os::Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    return symbolizer.load(id, {file.get(), std::filesystem::file_size(path), path}, -1);
  }

  std::string folder = "/tmp/pmc-naming-XXXXXX";
  std::string path;
};

}  // namespace pmc::testing
