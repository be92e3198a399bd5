// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/builds.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <functional>
#include <set>

#include "base/os/clock.h"
#include "base/os/file.h"
#include "base/os/untrusted_file.h"
#include "base/text/fields.h"
#include "store/local/folder.h"
#include "store/local/retention.h"
#include "store/local/schema.h"

namespace pmc::store {
namespace {

constexpr mode_t kBuildFolderMode = 0750;
constexpr mode_t kPrivateMode = 0600;
/// An empty file with this ending marks a build as private. A mode would not outlast the sharing of a store.
constexpr std::string_view kPrivateEnding = ".private";
constexpr std::string_view kTableEnding = ".unwind";
constexpr off_t kLargestTable = 32 << 20;
constexpr std::size_t kBuildNameLength = 32;
constexpr std::size_t kMostBuilds = 2048;
/// History goes first on a disk that has less than this left.
constexpr std::uint64_t kLeastFreeDisk = 64U << 20U;
/// What a build takes beside its files' bytes: a folder, and the rest of their last blocks.
constexpr std::uint64_t kBuildOverhead = 8192;

std::string build_name(const Module& module) {
  const XXH128_hash_t hash = XXH3_128bits(module.identity.data(), module.identity.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code error;
  if (!os::locate_without_links(AT_FDCWD, folder)) return names;
  for (std::filesystem::directory_iterator entry(folder, error); !error && entry != end(entry);
       entry.increment(error))
    names.push_back(entry->path().filename());
  return names;
}

bool is_build_name(const std::string& name) {
  return name.size() == kBuildNameLength && name.find_first_not_of("0123456789abcdef") == std::string::npos;
}

/// The store's folder may be another user's, so nothing in it is reached through a link, and only our own
/// folders are written to.
os::Fd own_folder(const std::filesystem::path& path, bool make) {
  if (make)
    mkdirat(os::locate_without_links(AT_FDCWD, path.parent_path()).get(), path.filename().c_str(),
            kBuildFolderMode);
  os::Fd folder = os::locate_without_links(AT_FDCWD, path);
  struct stat status {};
  const bool ours =
      fstat(folder.get(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
  return ours ? std::move(folder) : os::Fd();
}

void remove_entry(const std::filesystem::path& path, int flags) {
  unlinkat(own_folder(path.parent_path(), false).get(), path.filename().c_str(), flags);
}

std::uint64_t size_of(int file) {
  struct stat status {};
  return file >= 0 && fstat(file, &status) == 0 ? status.st_size : 0;
}

/// Large pieces go straight to the disk where its filesystem allows. That takes a tenth of the CPU time, and
/// pushes nothing out of the page cache.
bool copy_bytes(int from, int to, std::uint64_t size) {
  constexpr std::size_t kPiece = 1U << 20U;
  off_t done = 0;
  if (std::array<int, 2> ends{}; size >= kPiece && pipe2(ends.data(), O_CLOEXEC) == 0) {
    const os::Fd out(ends[0]);
    const os::Fd in(ends[1]);
    fcntl(in.get(), F_SETPIPE_SZ, kPiece);
    fcntl(to, F_SETFL, O_DIRECT);
    for (off_t read = 0; static_cast<std::uint64_t>(done) + kPiece <= size && read == done;) {
      if (splice(from, &read, in.get(), nullptr, kPiece, 0) <= 0 ||
          splice(out.get(), nullptr, to, &done, kPiece, 0) <= 0)
        break;
    }
    fcntl(to, F_SETFL, 0);
    lseek(to, done, SEEK_SET);
  }
  while (static_cast<std::uint64_t>(done) < size) {
    if (sendfile(to, from, &done, size - done) <= 0) return false;
  }
  return true;
}

}  // namespace

std::string builds_folder(const std::string& dir) {
  return dir + "/builds";
}

std::string build_folder(const std::string& dir, const Module& module) {
  return builds_folder(dir) + "/" + build_name(module);
}

std::vector<KeptFile> list_kept_files(const std::string& dir) {
  std::vector<KeptFile> files;
  for (const std::string& build : names_in(builds_folder(dir))) {
    if (!is_build_name(build)) continue;
    for (const std::string& name : names_in(fmt::format("{}/{}", builds_folder(dir), build))) {
      const std::string path = fmt::format("{}/{}/{}", builds_folder(dir), build, name);
      const auto owner = text::as_number<uid_t>(name.substr(0, name.find('.')));
      struct stat status {};
      if (owner &&
          (name.ends_with(kKeptCodeEnding) || name.ends_with(kKeptDebugEnding) ||
           name.ends_with(kTableEnding)) &&
          lstat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode))
        files.push_back({path, build, *owner, static_cast<std::uint64_t>(status.st_size), status.st_mtime,
                         access((path.substr(0, path.rfind('.')) += kPrivateEnding).c_str(), F_OK) != 0});
    }
  }
  return files;
}

Builds::Builds(std::string dir) : dir_(std::move(dir)), halved_(os::monotonic_now()) {
  // A writer that was killed has left its drafts.
  for (const std::string& build : names_in(builds_folder(dir_))) {
    const std::string folder = fmt::format("{}/{}", builds_folder(dir_), build);
    for (const std::string& name : is_build_name(build) ? names_in(folder) : std::vector<std::string>()) {
      if (os::Draft::is_draft(name)) remove_entry(fmt::format("{}/{}", folder, name), 0);
    }
  }
  refresh();
}

void Builds::refresh() {
  const std::lock_guard lock(mutex_);
  std::map<Key, Build> found;
  for (const KeptFile& file : list_kept_files(dir_)) {
    Build& build = found.try_emplace({file.build, file.owner}, Build{kBuildOverhead}).first->second;
    build = {build.size + file.size, 0, std::max(build.sampled, file.sampled),
             build.is_public && file.is_public};
  }
  for (const auto& [key, build] : builds_) {
    if (build.coming) found[key] = build;
    if (const auto same = found.find(key); same != found.end()) same->second.use = build.use;
  }
  builds_ = std::move(found);
  bytes_ = 0;
  const bool halves = os::monotonic_now() - halved_ >= kDay;
  if (halves) halved_ += kDay;
  for (auto& [key, build] : builds_) {
    bytes_ += build.size;
    if (halves) build.use /= 2;
  }
}

std::uint64_t Builds::bytes() const {
  const std::lock_guard lock(mutex_);
  return bytes_;
}

bool Builds::has_other_readers() const {
  struct stat store {};
  if (stat(database_path(dir_).c_str(), &store) != 0) return true;
  // A user's own group has the user's number on most systems. Any other may have further members.
  const bool has_list = getxattr(database_path(dir_).c_str(), "system.posix_acl_access", nullptr, 0) > 0;
  return store.st_uid != geteuid() || has_list || (store.st_mode & S_IROTH) != 0 ||
         ((store.st_mode & S_IRGRP) != 0 && store.st_gid != store.st_uid);
}

// A disk that others have filled takes no more builds, and is no reason to give up those that it has.
std::uint64_t Builds::allowed_bytes() const {
  const std::uint64_t disk = bytes_ + disk_free(dir_);
  return std::min(limit_, std::max(bytes_, (disk - std::min(disk, kLeastFreeDisk)) / kShareDivisor));
}

std::string Builds::path_of(const Key& key, std::string_view ending) const {
  return fmt::format("{}/{}/{}{}", builds_folder(dir_), key.first, key.second, ending);
}

void Builds::drop(const Key& key) {
  for (const std::string_view ending : {kKeptCodeEnding, kKeptDebugEnding, kTableEnding, kPrivateEnding})
    remove_entry(path_of(key, ending), 0);
  remove_entry(builds_folder(dir_) + "/" + key.first, AT_REMOVEDIR);
  bytes_ -= builds_.extract(key).mapped().size;
}

// The user who has most pays, with what was used least. Two builds of one user that do not fit together would
// push each other out for ever, so the newcomer must be used twice as much.
std::optional<std::vector<Builds::Key>> Builds::victims_for(uid_t owner, std::uint64_t size, double use,
                                                            std::uint64_t allowed) const {
  if (size > allowed) return std::nullopt;
  std::vector<Key> victims;
  std::uint64_t bytes = bytes_ + size;
  const auto fits = [&] { return bytes <= allowed && builds_.size() - victims.size() < kMostBuilds; };
  if (fits()) return victims;
  struct Holding {
    std::uint64_t bytes = 0;
    std::multimap<std::pair<double, time_t>, Key> builds;  ///< Without those that are being copied.
  };
  std::map<uid_t, Holding> holdings{{owner, {size}}};
  for (const auto& [key, build] : builds_) {
    holdings[key.second].bytes += build.size;
    if (!build.coming) holdings[key.second].builds.insert({{build.use, build.sampled}, key});
  }
  while (!fits() && !holdings.empty()) {
    const auto most = std::ranges::max_element(holdings, {}, [&](const auto& entry) {
      return bytes > allowed ? entry.second.bytes : entry.second.builds.size();
    });
    auto& [held, builds] = most->second;
    if (most->first == owner && size > 0 && (builds.empty() || 2 * builds.begin()->first.first >= use))
      return std::nullopt;
    if (builds.empty()) {
      holdings.erase(most);
      continue;
    }
    const std::uint64_t freed =
        builds_.at(victims.emplace_back(builds.extract(builds.begin()).mapped())).size;
    held -= freed;
    bytes -= freed;
  }
  return victims;
}

void Builds::set_limit(std::uint64_t max_size) {
  const std::lock_guard lock(mutex_);
  limit_ = (max_size == Limits::none().max_size ? Limits().max_size : max_size) / kShareDivisor;
  syncs_ = max_size != Limits::none().max_size;
  std::vector<Key> victims;
  if (has_other_readers()) {
    for (const auto& [key, build] : builds_) {
      if (!build.is_public && !build.coming) victims.push_back(key);
    }
  }
  std::ranges::for_each(victims, std::bind_front(&Builds::drop, this));
  // A recording that adds to a daemon's store leaves it what that has kept.
  if (max_size == Limits::none().max_size) limit_ = std::max(limit_, bytes_);
  victims = victims_for(0, 0, 0, limit_).value_or(std::vector<Key>());
  std::ranges::for_each(victims, std::bind_front(&Builds::drop, this));
}

void Builds::keep_only(const std::vector<Module>& modules) {
  constexpr time_t kTimeToBeStored = 2 * kHour / kSecond;  // The longest window, and as much again.
  std::set<std::string> wanted;
  for (const Module& module : modules) wanted.insert(build_name(module));
  const std::lock_guard lock(mutex_);
  std::vector<Key> unwanted;
  for (const auto& [key, build] : builds_) {
    if (!build.coming && !wanted.contains(key.first) &&
        (build.use == 0 || build.sampled < time(nullptr) - kTimeToBeStored))
      unwanted.push_back(key);
  }
  std::ranges::for_each(unwanted, std::bind_front(&Builds::drop, this));
}

bool Builds::note_use(const Module& module, uid_t owner, std::uint64_t frames) {
  const std::lock_guard lock(mutex_);
  const auto found = builds_.find({build_name(module), owner});
  if (found == builds_.end()) return false;
  Build& build = found->second;
  build.use += static_cast<double>(frames);
  if (const time_t now = time(nullptr); std::exchange(build.sampled, now) != now && !build.coming) {
    const std::filesystem::path path = path_of(found->first, kKeptCodeEnding);
    utimensat(own_folder(path.parent_path(), false).get(), path.filename().c_str(), nullptr,
              AT_SYMLINK_NOFOLLOW);
  }
  return true;
}

bool Builds::has_room(uid_t owner, std::uint64_t size, std::uint64_t frames) const {
  const std::lock_guard lock(mutex_);
  return victims_for(owner, size + kBuildOverhead, static_cast<double>(frames), allowed_bytes()).has_value();
}

os::FolderEntry Builds::entry_of(const Key& key, std::string_view ending) const {
  if (!own_folder(builds_folder(dir_), true)) return {};
  return {own_folder(builds_folder(dir_) + "/" + key.first, true), fmt::format("{}{}", key.second, ending)};
}

bool Builds::mark_private(const Key& key) const {
  os::Draft mark(entry_of(key, kPrivateEnding), kPrivateMode);
  return mark.fd() >= 0 && mark.commit();
}

bool Builds::copy(const Source& source, std::uint64_t size, const Key& key, std::string_view ending) const {
  os::Draft draft(entry_of(key, ending), source.is_public ? kFileMode : kPrivateMode);
  struct stat before {};
  struct stat after {};
  if (draft.fd() < 0 || fstat(source.file, &before) != 0) return false;
  return copy_bytes(source.file, draft.fd(), size) && fstat(source.file, &after) == 0 &&
         static_cast<std::uint64_t>(after.st_size) == size && os::has_same_contents(before, after) &&
         (!syncs_ || fdatasync(draft.fd()) == 0) && draft.commit();
}

void Builds::add(const Module& module, uid_t owner, std::uint64_t frames, const Source& code,
                 const Source& debug) {
  const auto may_keep = [is_shared = has_other_readers()](const Source& source) {
    return source.file >= 0 && (source.is_public || !is_shared);
  };
  if (!may_keep(code)) return;
  const Key key{build_name(module), owner};
  const auto use = static_cast<double>(frames);
  const std::uint64_t code_size = size_of(code.file);
  std::uint64_t debug_size = may_keep(debug) ? size_of(debug.file) : 0;

  std::unique_lock lock(mutex_);
  auto victims = victims_for(owner, kBuildOverhead + code_size + debug_size, use, allowed_bytes());
  if (!victims && std::exchange(debug_size, 0) > 0)
    victims = victims_for(owner, kBuildOverhead + code_size, use, allowed_bytes());
  if (!victims || builds_.contains(key)) return;
  std::ranges::for_each(*victims, std::bind_front(&Builds::drop, this));
  const Build coming{kBuildOverhead + code_size + debug_size, use, time(nullptr),
                     code.is_public && (debug_size == 0 || debug.is_public), true};
  builds_[key] = coming;
  bytes_ += coming.size;
  lock.unlock();

  const bool copied = (coming.is_public || mark_private(key)) && copy(code, code_size, key, kKeptCodeEnding);
  if (copied && debug_size > 0) std::ignore = copy(debug, debug_size, key, kKeptDebugEnding);
  lock.lock();
  builds_.at(key).coming = false;
  if (!copied) drop(key);
}

void Builds::add_table(const Module& module, uid_t owner, const std::string& table) {
  const Key key{build_name(module), owner};
  std::unique_lock lock(mutex_);
  const auto found = builds_.find(key);
  if (table.empty() || found == builds_.end() || found->second.coming ||
      bytes_ + table.size() > allowed_bytes())
    return;
  found->second.coming = true;
  found->second.size += table.size();
  bytes_ += table.size();
  lock.unlock();

  // It has a checksum, so it need not be synced. It may tell of a private debug file, and no query reads it.
  os::Draft draft(entry_of(key, kTableEnding), kPrivateMode);
  std::ignore = draft.fd() >= 0 && os::write_all(draft.fd(), table) && draft.commit();
  lock.lock();
  builds_.at(key).coming = false;
}

std::string Builds::read_table(const Module& module, uid_t owner) const {
  const std::filesystem::path path = path_of({build_name(module), owner}, kTableEnding);
  const os::Fd file(openat(own_folder(path.parent_path(), false).get(), path.filename().c_str(),
                           O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat status {};
  if (fstat(file.get(), &status) != 0 || status.st_uid != geteuid() || status.st_size > kLargestTable)
    return {};
  std::string table(status.st_size, '\0');
  return read(file.get(), table.data(), table.size()) == status.st_size ? table : std::string();
}

}  // namespace pmc::store
