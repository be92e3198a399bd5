// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/archive.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include <array>
#include <filesystem>

#include "base/model/error.h"
#include "base/os/clock.h"
#include "base/os/file.h"
#include "base/text/calendar.h"
#include "store/local/report_files.h"

namespace pmc::store {
namespace {

constexpr Nanos kMaintenanceTime = 200 * kMillisecond;
/// Others may pass through it, to the sockets, and see nothing.
constexpr mode_t kFolderMode = 0751;
/// A process that was just killed holds its lock until the kernel has cleared it away.
constexpr int kFirstLockAttempts = 20;

Error cannot_write(const std::string& dir, int error) {
  const bool denied = error == EACCES || error == EPERM;
  return {"cannot write to " + dir + ": " + os::error_text(error),
          denied ? "run as root, or name a folder of your own with --dir" : "name another folder with --dir"};
}

std::string made_folder(const std::string& dir) {
  std::error_code error;
  const std::filesystem::path path =
      std::filesystem::weakly_canonical(std::filesystem::absolute(dir, error), error);
  if (!error && std::filesystem::create_directories(path, error)) chmod(path.c_str(), kFolderMode);
  if (error) throw cannot_write(dir, error.value());
  return path;
}

/// The lock goes with its process, and no child inherits it.
os::Fd lock_folder(const std::string& dir, int attempts) {
  os::Fd file(open((dir + "/pmcd.lock").c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (!file) throw cannot_write(dir, errno);
  constexpr useconds_t kPause = 50'000;
  struct flock lock {};
  for (int attempt = 0; attempt < attempts; ++attempt) {
    lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    if (fcntl(file.get(), F_SETLK, &lock) == 0) return file;
    if (errno == ENOLCK || errno == ENOSYS || errno == EOPNOTSUPP) {
      throw Error("the filesystem of " + dir + " has no working locks, which a store needs",
                  "name a folder on a local disk with --dir");
    }
    if (errno != EAGAIN && errno != EACCES) throw cannot_write(dir, errno);
    fcntl(file.get(), F_GETLK, &lock);
    usleep(kPause);
  }
  const std::string holder = os::read_line(fmt::format("/proc/{}/comm", lock.l_pid));
  throw Error(
      fmt::format("{} (pid {}) is already writing to {}", holder.empty() ? "pmcd" : holder, lock.l_pid, dir),
      "end it (pmcctl shutdown), or name another folder with --dir");
}

std::string describe_pruning(const Pruning& pruning) {
  constexpr std::array kLimits{"--keep", "--max-size", "the size of its disk", "its limit on damaged files"};
  constexpr std::array kThings{"window", "window", "dated report", "untrusted marker", "damaged file"};
  if (pruning.action == Pruning::Action::deleted_functions) {
    return fmt::format(
        "to hold names to their share of --max-size, deleted {} from the modules that had most, which freed "
        "{} KiB",
        pruning.count, (pruning.bytes + 1023) / 1024);
  }
  const bool rolled_up = pruning.action == Pruning::Action::rolled_up_windows;
  return fmt::format("to hold the store to {}, {} {} {}{} from {} to {}, which freed {} KiB",
                     kLimits.at(static_cast<std::size_t>(pruning.limit)), rolled_up ? "rolled up" : "deleted",
                     pruning.count, kThings.at(static_cast<std::size_t>(pruning.action)),
                     pruning.count == 1 ? "" : "s", text::format_local(pruning.from, "%F %T"),
                     text::format_local(pruning.to, "%F %T %Z"), (pruning.bytes + 1023) / 1024);
}

}  // namespace

Archive::Archive(const std::string& dir, const Limits& limits, Reporter reporter)
    : dir_(made_folder(dir)),
      lock_(lock_folder(dir_, kFirstLockAttempts)),
      note_(std::in_place, dir_),
      writer_(dir_, limits, os::monotonic_now(), [this] { keep_folder(); }),
      max_size_(limits.max_size),
      health_(writer_.health()),
      repairs_(writer_.take_repairs()),
      reporter_(reporter) {
  builds_->set_limit(max_size_);
}

bool Archive::holds_lock() const {
  struct stat held {};
  struct stat there {};
  // A disk that fails has not lost the file.
  if (lstat((dir_ + "/pmcd.lock").c_str(), &there) != 0) return errno != ENOENT && errno != ENOTDIR;
  return fstat(lock_.get(), &held) == 0 && held.st_dev == there.st_dev && held.st_ino == there.st_ino;
}

void Archive::keep_folder() {
  if (holds_lock()) return;
  // The old lock goes first: its file may have been moved back, and closing it later would drop the new lock.
  owns_folder_ = false;
  lock_.reset();
  os::Fd lock = lock_folder(made_folder(dir_), 1);
  note_.emplace(dir_);
  lock_ = std::move(lock);
  ++folder_repairs_;
  next_builds_check_ = 0;
  owns_folder_ = true;
}

void Archive::check_files() {
  const std::unique_lock lock(writing_, std::try_to_lock);
  if (lock && writer_.check_files()) note_health();
}

std::vector<std::string> Archive::take_repairs() {
  const std::lock_guard lock(health_mutex_);
  return std::exchange(repairs_, {});
}

void Archive::set_limits(const Limits& limits) {
  const std::lock_guard lock(writing_);
  writer_.set_limits(limits);
  max_size_ = limits.max_size;
}

void Archive::begin(const Run& run) {
  unstored_run_ = run;
  next_report_ = os::monotonic_now() + kMinute;
}

void Archive::append(const Window& window) {
  std::unique_lock lock(writing_);
  if (unstored_run_) writer_.begin_run(*std::exchange(unstored_run_, std::nullopt));
  run_is_stored_ = true;
  writer_.append(window);
  maintain();
  const RunId run = writer_.run();
  lock.unlock();
  renew_reports(run);
}

std::string Archive::write_reports(RunId run, bool sampling) {
  return save_reports(dir_, reporter_(dir_, run, sampling));
}

void Archive::renew_reports(RunId run) {
  if (os::monotonic_now() < next_report_) return;
  next_report_ = std::max(next_report_ + kMinute, os::monotonic_now());
  try {
    write_reports(run, true);
  } catch (const Error& error) {
    note_health(error.what());
  }
}

std::string Archive::end() {
  unstored_run_.reset();
  if (!std::exchange(run_is_stored_, false)) return "";
  writer_.end_run();
  note_health();
  return write_reports(writer_.run(), false);
}

void Archive::maintain_builds() {
  constexpr Nanos kCheckEvery = 10 * kMinute;
  if (os::monotonic_now() >= next_builds_check_) {
    next_builds_check_ = os::monotonic_now() + kCheckEvery;
    builds_->refresh();
    const bool prunes = max_size_ != Limits::none().max_size;
    if (const auto modules = prunes ? writer_.modules() : std::nullopt) builds_->keep_only(*modules);
  }
  builds_->set_limit(max_size_);
  writer_.leave_room_for_builds(builds_->bytes());
}

bool Archive::maintain() {
  const std::lock_guard lock(writing_);
  maintain_builds();
  const Nanos deadline = os::monotonic_now() + kMaintenanceTime;
  bool more = writer_.maintain(os::monotonic_now());
  while (more && os::monotonic_now() < deadline) more = writer_.maintain(os::monotonic_now());
  // An idle daemon does not come back for an hour, and has nothing more to add.
  if (os::monotonic_now() >= next_pruning_log_ || (!run_is_stored_ && !more)) log_prunings();
  note_health();
  return more;
}

/// A full store prunes after every window, so what it takes is summed up for a minute.
void Archive::log_prunings() {
  for (const Pruning& pruning : writer_.take_prunings()) {
    spdlog::info("{}", describe_pruning(pruning));
    next_pruning_log_ = os::monotonic_now() + kMinute;
  }
}

void Archive::note_health(const std::string& report_problem) {
  const std::lock_guard writing(writing_);
  Health health = writer_.health();
  if (health.problem.empty()) health.problem = report_problem;
  const std::lock_guard lock(health_mutex_);
  health_ = std::move(health);
  for (std::string& repair : writer_.take_repairs()) repairs_.push_back(std::move(repair));
}

Health Archive::health() const {
  const std::lock_guard lock(health_mutex_);
  return health_;
}

}  // namespace pmc::store
