// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/stored_file.h"

#include <fmt/core.h>

#include "code/worker/file_access.h"

namespace pmc::code {
namespace {

constexpr std::string_view kInodePrefix = "inode:";

}  // namespace

std::string inode_identity(const struct stat& status) {
  return fmt::format("{}{}:{}:{}:{}.{:09}:{}.{:09}", kInodePrefix, status.st_dev, status.st_ino,
                     status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_ctim.tv_sec,
                     status.st_ctim.tv_nsec);
}

bool has_inode_identity(const Module& module) {
  return module.identity.starts_with(kInodePrefix);
}

std::optional<LoadedFile> load_stored_file(Symbolizer& symbolizer, TableId id, const Module& module,
                                           const os::Fd& place, int root, Nanos deadline) {
  const bool by_inode = has_inode_identity(module);
  struct stat before {};
  if (!place || fstat(place.get(), &before) != 0) return std::nullopt;
  if (by_inode ? inode_identity(before) != module.identity : build_id_of(module).empty()) return std::nullopt;
  const os::Fd file = open_elf(place);
  if (!file) return std::nullopt;

  const ProgramFile program{file.get(), static_cast<std::uint64_t>(before.st_size), module.path};
  // This spares reading all of another build.
  if (const std::string seen = by_inode ? "" : symbolizer.identify(program);
      !seen.empty() && !is_same_code(seen, module.identity))
    return std::nullopt;
  LoadedFile result = symbolizer.load(id, program, root, deadline);
  struct stat after {};
  const bool unchanged = fstat(file.get(), &after) == 0 && inode_identity(after) == inode_identity(before);
  if (unchanged && (by_inode || is_same_code(result.identity, module.identity))) return result;
  symbolizer.forget(id);
  return std::nullopt;
}

}  // namespace pmc::code
