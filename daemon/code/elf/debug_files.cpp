// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/elf/debug_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/os/untrusted_file.h"
#include "code/worker/debuginfod.h"

namespace pmc::symbols {
namespace {

constexpr std::string_view kSystemDebugDir = "/usr/lib/debug";
constexpr std::uint64_t kLargestChecksummed = 2ULL << 30U;

std::string path_in_tree(const std::string& tree, const std::string& build_id) {
  return tree + "/.build-id/" + build_id.substr(0, 2) + "/" + build_id.substr(2);
}

struct DebugLink {
  std::string name;
  std::uint32_t checksum = 0;
};

DebugLink debug_link_of(const ElfFile* code) {
  const Section* section = code != nullptr ? code->section(".gnu_debuglink") : nullptr;
  if (section == nullptr) return {};
  try {
    const Bytes link = code->contents(*section);
    std::string name = link.c_string(0);
    const auto checksum = link.get<std::uint32_t>((name.size() + 4) / 4 * 4);
    if (name.find('/') == std::string::npos) return {std::move(name), checksum};
  } catch (const BadFile&) {
    // A damaged link leads nowhere.
  }
  return {};
}

std::uint32_t checksum_of(const Bytes& bytes) {
  uLong checksum = crc32(0, nullptr, 0);
  bytes.each_piece([&](std::string_view piece) {
    checksum = crc32(checksum, reinterpret_cast<const Bytef*>(piece.data()), piece.size());
  });
  return checksum;
}

class DebugSearch {
 public:
  explicit DebugSearch(const DebugQuery& query) : query_(query), link_(debug_link_of(query.code)) {}

  DebugFile run() && {
    std::vector<std::string> trees = query_.debug_dirs;
    trees.emplace_back(kSystemDebugDir);
    for (const std::string& tree : trees) {
      for (const std::string& path : paths_in(tree)) consider(path, os::open_regular(path));
    }
    for (const int root : {query_.root, AT_FDCWD}) {
      if (root == -1) continue;
      for (const std::string& path : paths_near_code()) consider(path, open_as_owner(root, path));
    }
    return std::move(found_);
  }

 private:
  [[nodiscard]] std::string folder() const { return query_.path.substr(0, query_.path.rfind('/') + 1); }

  [[nodiscard]] std::vector<std::string> paths_in(const std::string& tree) const {
    std::vector<std::string> paths;
    const std::string& id = query_.build_id;
    if (id.size() > 2) paths.push_back(path_in_tree(tree, id) + ".debug");
    if (!link_.name.empty())
      paths.insert(paths.end(), {tree + folder() + link_.name, tree + "/" + link_.name});
    return paths;
  }

  [[nodiscard]] std::vector<std::string> paths_near_code() const {
    std::vector<std::string> paths = paths_in(std::string(kSystemDebugDir));
    if (link_.name.empty()) return paths;
    if (folder() + link_.name != query_.path) paths.push_back(folder() + link_.name);
    paths.push_back(folder() + ".debug/" + link_.name);
    return paths;
  }

  [[nodiscard]] os::Fd open_as_owner(int root, const std::string& path) const {
    const os::Fd path_fd = os::locate_without_links(root, path);
    struct stat debug {};
    struct stat code {};
    if (!path_fd || fstat(path_fd.get(), &debug) != 0) return {};
    const bool same_owner =
        query_.code != nullptr && fstat(query_.code->bytes().fd(), &code) == 0 && code.st_uid == debug.st_uid;
    return same_owner || (debug.st_mode & S_IROTH) != 0 ? os::open_located(path_fd) : os::Fd();
  }

  [[nodiscard]] bool matches(const ElfFile& file) const {
    const std::string id = file.build_id();
    if (!id.empty() || !query_.build_id.empty()) return id == query_.build_id;
    return file.bytes().size() <= kLargestChecksummed && checksum_of(file.bytes()) == link_.checksum;
  }

  void consider(const std::string& path, os::Fd candidate) {
    if (found_.file || !candidate) return;
    try {
      ElfFile file{Bytes(std::move(candidate))};
      if (matches(file)) {
        found_ = {std::move(file), ""};
        return;
      }
    } catch (const BadFile&) {
      // It is refused like any other file that does not match.
    }
    found_.refused = path;
  }

  const DebugQuery& query_;
  DebugLink link_;
  DebugFile found_;
};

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
    auto file = try_elf(os::open_regular(path_in_tree(tree, id)));
    if (file && is_same_build(*file, module)) return file;
  }
  return code::fetch_from_debuginfod(id, code::Artifact::executable);
}

}  // namespace

DebugFile find_debug_file(const DebugQuery& query) {
  return DebugSearch(query).run();
}

std::optional<ElfFile> try_elf(os::Fd file) {
  try {
    if (file) return ElfFile(Bytes(std::move(file)));
  } catch (const BadFile&) {
    // The caller has other places to look.
  }
  return std::nullopt;
}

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
