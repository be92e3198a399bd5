// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/database_files.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <csignal>
#include <filesystem>

#include "store/local/shared_filesystem.h"

namespace pmc::store {
namespace {

// The log's index of the database that was last written. A process has one writer.
std::atomic<int> guarded_index = -1;
std::atomic<off_t> guarded_size = 0;
struct sigaction earlier_bus_action;

/// SQLite maps the index, so a truncation in the middle of a statement raises SIGBUS. With its size back the
/// index is zeros, which SQLite takes as the sign to rebuild it from the log.
void regrow_index(int /*signal*/, siginfo_t* fault, void* /*context*/) {
  const int saved_errno = errno;
  constexpr std::size_t kFolderLength = sizeof "/proc/self/fd/" - 1;
  std::array<char, 32> path{"/proc/self/fd/"};
  std::to_chars(path.data() + kFolderLength, path.data() + path.size() - 1, guarded_index.load());
  struct stat status {};
  if (fault->si_code != BUS_ADRERR || stat(path.data(), &status) != 0 || status.st_size >= guarded_size ||
      truncate(path.data(), guarded_size) != 0) {
    sigaction(SIGBUS, &earlier_bus_action, nullptr);
    raise(SIGBUS);
  }
  errno = saved_errno;
}

void guard_index(int handle, off_t size) {
  guarded_size = size;
  guarded_index = handle;
  [[maybe_unused]] static const int kInstalled = [] {
    struct sigaction action {};
    action.sa_sigaction = regrow_index;
    action.sa_flags = SA_SIGINFO;
    return sigaction(SIGBUS, &action, &earlier_bus_action);
  }();
}

}  // namespace

DatabaseFiles::File::File(std::string at)
    : path(std::move(at)), handle(open(path.c_str(), O_PATH | O_CLOEXEC)), seen(status()) {}

struct stat DatabaseFiles::File::status() const {
  struct stat now {};
  fstat(handle.get(), &now);
  return now;
}

bool DatabaseFiles::File::is_at(const std::string& other) const {
  struct stat there {};
  return stat(other.c_str(), &there) == 0 && there.st_dev == seen.st_dev && there.st_ino == seen.st_ino;
}

bool DatabaseFiles::File::was_written() const {
  const struct stat now = status();
  return now.st_size != seen.st_size || now.st_mtim.tv_sec != seen.st_mtim.tv_sec ||
         now.st_mtim.tv_nsec != seen.st_mtim.tv_nsec;
}

std::string DatabaseFiles::File::handle_path() const {
  return "/proc/self/fd/" + std::to_string(handle.get());
}

std::string DatabaseFiles::File::present_path() const {
  std::error_code error;
  const std::string target = std::filesystem::read_symlink(handle_path(), error);
  return is_at(target) ? target : "";
}

DatabaseFiles::DatabaseFiles(const Database& database)
    : main_(database.path()),
      log_(database.real_path() + "-wal"),
      index_(database.real_path() + "-shm"),
      exact_times_(filesystem_of(database.path()).sharing == Sharing::none) {
  guard_index(index_.handle.get(), index_.seen.st_size);
}

DatabaseFiles::~DatabaseFiles() {
  int ours = index_.handle.get();
  guarded_index.compare_exchange_strong(ours, -1);
}

void DatabaseFiles::note_own_writes() {
  const off_t index_size = index_.seen.st_size;
  for (File* file : {&main_, &log_, &index_}) {
    // A failure to look is no change, and must not become the state that later ones are compared with.
    if (struct stat now{}; fstat(file->handle.get(), &now) == 0) file->seen = now;
  }
  // Nothing of ours shrinks the index, so a truncation since the last look is still to be mended.
  index_.seen.st_size = std::max(index_.seen.st_size, index_size);
  guard_index(index_.handle.get(), index_.seen.st_size);
}

std::string DatabaseFiles::change() const {
  for (const File* file : {&main_, &log_, &index_}) {
    if (struct stat there{}; stat(file->path.c_str(), &there) != 0 && errno != ENOENT && errno != ENOTDIR) {
      return "";  // The disk fails, and the next write says so.
    }
    if (!file->in_place()) {
      if (const std::string now = file->present_path(); !now.empty())
        return file->path + " was moved to " + now;
      return file->path + (access(file->path.c_str(), F_OK) == 0 ? " was replaced" : " was deleted");
    }
    if (file->was_truncated()) return file->path + " was truncated";
    // Readers write to the index.
    if (file != &index_ && exact_times_ && file->was_written())
      return file->path + " was changed by another program";
  }
  return "";
}

void DatabaseFiles::close(std::unique_ptr<Database> database) {
  // The index is mapped, so touching a page beyond its end would raise SIGBUS. SQLite rebuilds one of zeros.
  if (index_.was_truncated() && truncate(index_.handle_path().c_str(), index_.seen.st_size) != 0) {
    [[maybe_unused]] const Database* leaked = database.release();  // Even closing would touch it.
    if (index_.in_place()) unlink(index_.path.c_str());
    return;
  }
  const bool overwritten = main_.was_written() && !log_.was_written();
  // A log is of no use without its database. With a new file, no query of ours has the old index open.
  if (main_.in_place() && main_.status().st_size == 0 && main_.present_path() == main_.path)
    unlink(main_.path.c_str());
  const bool whole = database->checkpoint();
  database->skip_final_checkpoint();
  database.reset();

  // A query that is still reading can keep the checkpoint from finishing.
  const std::string moved_to = main_.present_path();
  if (!whole && !moved_to.empty() && !log_.is_at(moved_to + "-wal")) {
    if (main_.in_place()) unlink(log_.path.c_str());
    std::error_code ignored;
    std::filesystem::copy_file(log_.handle_path(), moved_to + "-wal", ignored);
  }
  const bool log_is_stale = !main_.in_place() || (overwritten && whole && log_.status().st_size > 0);
  if (log_is_stale && log_.in_place()) unlink(log_.path.c_str());
  if (!log_.in_place() && index_.in_place()) unlink(index_.path.c_str());
}

}  // namespace pmc::store
