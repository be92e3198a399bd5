// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/elf/build.h"

#include <fcntl.h>

#include "base/os/untrusted_file.h"
#include "code/elf/debuginfod.h"

namespace pmc::symbols {
namespace {

bool is_same_build(const ElfFile& file, const Module& module) {
  try {
    // Spares hashing a file that cannot match.
    return file.build_id() == build_id_of(module) && file.identity() == module.identity;
  } catch (const BadFile&) {
    return false;
  }
}

std::optional<ElfFile> find_in_trees(const Module& module, std::vector<std::string> trees) {
  const std::string id = build_id_of(module);
  if (id.empty()) return std::nullopt;
  trees.insert(trees.end(), {"/usr/lib/debug", "/usr/lib"});
  for (const std::string& tree : trees) {
    auto file = try_elf(os::open_regular(tree + "/.build-id/" + id.substr(0, 2) + "/" + id.substr(2)));
    if (file && is_same_build(*file, module)) return file;
  }
  return code::fetch_from_debuginfod(id, code::Artifact::executable);
}

}  // namespace

Build find_build(const Module& module, const std::vector<std::string>& debug_dirs) {
  if (!traits_of(module.kind).in_file) return {};
  Build build;
  build.code = try_elf(os::open_located(os::locate_without_links(AT_FDCWD, module.path)));
  const bool replaced = build.code && !is_same_build(*build.code, module);
  if (replaced || !build.code) build.code = find_in_trees(module, debug_dirs);
  if (!build.code) {
    build.problem = module.path + (replaced ? " is not the build that ran" : " cannot be read") +
                    "; put that build (" + module.identity + ") back there, or set DEBUGINFOD_URLS";
  }
  const std::string id = build_id_of(module);
  build.debug = find_debug_file({.build_id = id,
                                 .code = build.code ? &*build.code : nullptr,
                                 .path = module.path,
                                 .debug_dirs = debug_dirs});
  if (!build.debug.file && (!build.code || build.code->section(".debug_info") == nullptr)) {
    build.debug.file = code::fetch_from_debuginfod(id, code::Artifact::debug_file);
  }
  return build;
}

}  // namespace pmc::symbols
