// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/worker/file_access.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <sys/mman.h>
#include <array>
#include <atomic>
#include <filesystem>

#include "base/os/untrusted_file.h"
#include "base/text/fields.h"
#include "code/worker/debuginfod.h"

namespace pmc::code {
namespace {

constexpr const char* kSystemDebugDir = "/usr/lib/debug";

std::atomic<bool> public_only = false;

bool is_build_id(const std::string& text) {
  return text.size() > 2 && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

bool is_file_name(const std::string& text) {
  return !text.empty() && text.find_first_of(std::string_view("/\0", 2)) == std::string::npos;
}

std::string path_in_tree(const std::string& tree, const std::string& build_id) {
  return tree + "/.build-id/" + build_id.substr(0, 2) + "/" + build_id.substr(2);
}

os::Fd only_elf(os::Fd file) {
  std::array<char, SELFMAG> magic{};
  const bool elf = file && pread(file.get(), magic.data(), SELFMAG, 0) == SELFMAG &&
                   std::string_view(magic.data(), SELFMAG) == ELFMAG;
  return elf ? std::move(file) : os::Fd();
}

std::optional<uid_t> owner_of(int file) {
  struct stat status {};
  return fstat(file, &status) == 0 ? std::optional(status.st_uid) : std::nullopt;
}

std::string real_path_of(const os::Fd& file) {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(file.get()), ignored);
}

bool is_plain_file(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored);
}

/// A store lets its group read the copy of a file that everyone could read.
bool may_be_shown(const os::Fd& file, bool is_kept_copy) {
  if (!public_only) return true;
  struct stat status {};
  return is_kept_copy ? fstat(file.get(), &status) == 0 && (status.st_mode & S_IRGRP) != 0
                      : os::everyone_may_read(file.get());
}

FileAnswer answer_with(os::Fd file, std::string path = {}, std::uint32_t place = 0) {
  std::string real_path = file ? real_path_of(file) : "";
  return {Descriptor(std::move(file)), std::move(path), place, std::move(real_path)};
}

}  // namespace

void read_only_public_files() {
  public_only = true;
}

FileAccess::FileAccess(std::vector<std::string> debug_dirs, int code, std::string path, int root)
    : trees_(std::move(debug_dirs)), path_(std::move(path)), root_(root), owner_(owner_of(code)) {
  trees_.emplace_back(kSystemDebugDir);
}

FileAccess::FileAccess(std::vector<std::string> debug_dirs, const Module& module)
    : trees_(std::move(debug_dirs)),
      path_(module.path),
      stored_(true),
      stored_build_id_(build_id_of(module)) {
  trees_.emplace_back(kSystemDebugDir);
  if (!is_build_id(stored_build_id_)) stored_build_id_.clear();
  // The owner of what lies at a module's path can put anything there, so that is whose files may be read.
  input_ = Input::of_file(os::locate_without_links(AT_FDCWD, path_).get(), path_);
  if (!input_.key.empty()) owner_ = input_.owner;
  if (!module.kept_in.empty()) find_kept_copy(module.kept_in);
  input_.key += " " + module.identity;
}

// A copy is named after the user who owned the code, and is read by that user's worker. Anybody can give a
// file another's identity, so a third user's copy is not taken while the path has an owner.
void FileAccess::find_kept_copy(const std::string& given) {
  std::error_code error;
  // Links may lead to the store, but none within it is followed.
  const std::filesystem::path store = std::filesystem::path(given).parent_path().parent_path();
  const std::filesystem::path folder =
      std::filesystem::canonical(store, error) / std::filesystem::path(given).lexically_relative(store);
  if (error) return;
  std::optional<std::pair<bool, uid_t>> best;
  for (std::filesystem::directory_iterator entry(folder, error); !error && entry != end(entry);
       entry.increment(error)) {
    const auto named = text::as_number<uid_t>(entry->path().stem().string());
    const auto writer = owner_of(os::locate_without_links(AT_FDCWD, entry->path()).get());
    if (entry->path().extension() != kKeptCodeEnding || !named || !writer) continue;
    const uid_t user = *writer == 0 || *writer == geteuid() ? *named : *writer;
    const std::pair rank(user != owner_, user);
    if ((owner_ && user != owner_ && user != 0) || (best && *best <= rank)) continue;
    best = rank;
    kept_ = folder / entry->path().stem();
    keeper_ = writer;
  }
  if (best && !owner_) owner_ = input_.owner = best->second;
}

FileAnswer FileAccess::operator()(const FileRequest& request) {
  using enum FileRequest::Kind;
  switch (request.kind) {
    case program:
      return stored_ ? find_program(request.place) : FileAnswer();
    case debug_file:
      return find_debug_file(request);
    case fetched_debug_file:
      return answer_with(only_elf(fetch_from_debuginfod(stored_build_id_, Artifact::debug_file)));
    case dwarf_part:
      return answer_with(stored_ ? open_dwarf_part(request.name) : os::Fd());
    case real_path:
      return {.real_path = stored_ ? resolve(request.name) : ""};
    case memory:
      return {Descriptor(stored_ ? make_memory_file(request.place) : os::Fd())};
    case scratch:
    case kept_table:
      break;
  }
  return {};
}

// Its pages count towards no limit of the worker's, so it cannot grow.
os::Fd FileAccess::make_memory_file(std::uint32_t bytes) {
  constexpr std::uint64_t kPage = 4096;
  if (!memory_left_ || bytes + kPage > *memory_left_) return {};
  *memory_left_ -= bytes + kPage;
  os::Fd file(memfd_create("split unit", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  const bool sized = file && ftruncate(file.get(), bytes) == 0 &&
                     fcntl(file.get(), F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SEAL) == 0;
  return sized ? std::move(file) : os::Fd();
}

FileAnswer FileAccess::find_program(std::uint32_t first_place) {
  std::vector<std::string> paths{path_, kept_ + std::string(kKeptCodeEnding)};
  for (const std::string& tree : trees_) {
    paths.push_back(is_plain_file(tree) ? tree
                                        : tree + path_.substr(std::min(path_.rfind('/'), path_.size())));
    if (!stored_build_id_.empty()) paths.push_back(path_in_tree(tree, stored_build_id_));
  }
  if (!stored_build_id_.empty()) paths.push_back(path_in_tree("/usr/lib", stored_build_id_));
  for (std::uint32_t place = first_place; place <= paths.size(); ++place) {
    if (place == 1 && kept_.empty()) continue;
    os::Fd file = place == paths.size()
                      ? only_elf(fetch_from_debuginfod(stored_build_id_, Artifact::executable))
                      : open_elf(place <= 1 ? os::locate_without_links(AT_FDCWD, paths[place])
                                            : os::locate(paths[place]));
    // The worker was chosen by the file that lay there a moment ago.
    if (place == 0 && owner_of(file.get()) != owner_) continue;
    if (file && may_be_shown(file, place == 1)) return answer_with(std::move(file), "", place);
  }
  return {};
}

FileAnswer FileAccess::find_debug_file(const FileRequest& request) const {
  constexpr int kTrusted = -1;
  constexpr int kKept = -2;
  const std::string folder = path_.substr(0, path_.rfind('/') + 1);
  const bool linked = is_file_name(request.name);
  struct Place {
    int root;
    std::string path;
    bool beside_code = false;
    bool for_any_build = false;
  };
  std::vector<Place> places;
  if (!kept_.empty()) places.push_back({kKept, kept_ + std::string(kKeptDebugEnding)});
  const auto add_tree = [&](int root, const std::string& tree) {
    if (is_build_id(request.build_id))
      places.push_back({root, path_in_tree(tree, request.build_id) + ".debug"});
    if (linked && folder.find("/../") == std::string::npos)
      places.push_back({root, tree + folder + request.name});
    if (linked) places.push_back({root, tree + "/" + request.name});
  };
  for (const std::string& tree : trees_) {
    if (is_plain_file(tree)) {
      places.push_back({.root = kTrusted, .path = tree, .for_any_build = true});
    } else {
      add_tree(kTrusted, tree);
    }
  }
  for (const int root : {root_, AT_FDCWD}) {
    if (root == -1) continue;
    add_tree(root, kSystemDebugDir);
    if (linked && folder + request.name != path_) places.push_back({root, folder + request.name, true});
    if (linked) places.push_back({root, folder + ".debug/" + request.name, true});
  }
  for (std::uint32_t place = request.place; place < places.size(); ++place) {
    const auto& [root, path, beside_code, for_any_build] = places[place];
    const os::Fd located =
        root == kTrusted ? os::locate(path) : os::locate_without_links(root == kKept ? AT_FDCWD : root, path);
    if (!located ||
        (root == kKept ? owner_of(located.get()) != keeper_ : root != kTrusted && !suits_owner(located)))
      continue;
    if (!may_be_shown(located, root == kKept)) continue;
    // A user can give code any path, by mounting over a folder that is closed to them.
    if (beside_code && owner_of(located.get()) != owner_ && (root != AT_FDCWD || !owner_may_reach(path)))
      continue;
    // A file that is not ELF is named, so that the user hears of it, but it is not handed over.
    FileAnswer answer = answer_with(open_elf(located), path, place);
    answer.for_any_build = for_any_build;
    return answer;
  }
  return {};
}

// The worker chooses this path freely. Links are followed, as build folders often lie behind one, so it is
// the place where they lead that is judged.
os::Fd FileAccess::open_dwarf_part(const std::string& path) const {
  if (!path.starts_with('/') || path.find('\0') != std::string::npos) return {};
  os::Fd located = os::locate(path);
  // A tree of debug files may have been unpacked elsewhere.
  const std::string system_tree = std::string(kSystemDebugDir) + "/";
  for (auto tree = trees_.begin(); !located && tree != trees_.end() && path.starts_with(system_tree); ++tree)
    located = os::locate(*tree + "/" + path.substr(system_tree.size()));
  if (!located || !may_be_shown(located, false)) return {};
  const std::string real_path = real_path_of(located);
  const bool in_tree = std::ranges::any_of(trees_, [&](const std::string& tree) {
    const std::string real_tree = real_path_of(os::locate(tree));
    return !real_tree.empty() && real_path.starts_with(real_tree + "/");
  });
  if (in_tree || (geteuid() != 0 && owner_ == geteuid())) return open_elf(located);
  // Opening it again without links refuses a path that leads through /proc to another process's files.
  const os::Fd direct = os::locate_without_links(AT_FDCWD, real_path);
  return direct && suits_owner(direct) && owner_may_reach(real_path) ? open_elf(direct) : os::Fd();
}

std::string FileAccess::resolve(const std::string& path) const {
  const std::string real_path = path.starts_with('/') ? real_path_of(os::locate(path)) : "";
  return real_path.starts_with('/') && (geteuid() != 0 || owner_may_reach(real_path)) ? real_path : "";
}

// A third user's file could choose the names of the owner's code, or take over the owner's worker.
bool FileAccess::suits_owner(const os::Fd& place) const {
  struct stat status {};
  if (fstat(place.get(), &status) != 0) return false;
  const bool trusted = status.st_uid == 0 || status.st_uid == geteuid();
  return status.st_uid == owner_ || (trusted && (status.st_mode & S_IROTH) != 0);
}

bool FileAccess::owner_may_reach(const std::string& path) const {
  if (owner_ == 0U) return true;
  for (std::size_t end = path.find('/', 1); end != std::string::npos; end = path.find('/', end + 1)) {
    struct stat folder {};
    if (lstat(path.substr(0, end).c_str(), &folder) != 0) return false;
    if (folder.st_uid != owner_ && (folder.st_mode & S_IXOTH) == 0) return false;
  }
  return true;
}

os::Fd open_elf(const os::Fd& place) {
  // The kernel's own files are no programs, and reading one may act or block. Most of them have no size.
  struct stat status {};
  struct statfs filesystem {};
  if (!place || fstat(place.get(), &status) != 0 || status.st_size < SELFMAG ||
      fstatfs(place.get(), &filesystem) != 0 || filesystem.f_type == PROC_SUPER_MAGIC ||
      filesystem.f_type == SYSFS_MAGIC) {
    return {};
  }
  return only_elf(os::open_located(place));
}

}  // namespace pmc::code
