// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/damaged_files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/os/file.h"
#include "base/text/fields.h"
#include "store/local/readable_rows.h"
#include "store/local/schema.h"

namespace pmc::store {
namespace {

constexpr std::string_view kDamagedPrefix = "store.db.damaged-";

std::string damaged_path(const std::string& dir, std::uint64_t number) {
  return std::filesystem::path(dir) / (std::string(kDamagedPrefix) + std::to_string(number));
}

std::optional<struct stat> entry_status(const std::string& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 ? std::optional(status) : std::nullopt;
}

/// In a folder that anybody can write to, a stranger must not be able to add to the history.
bool has_the_stores_owner(const std::string& dir, const struct stat& file) {
  const auto owns = [&](const std::string& path) {
    const auto status = entry_status(path);
    return status && status->st_uid == file.st_uid;
  };
  return file.st_uid == 0 || file.st_uid == geteuid() || owns(dir + "/.") || owns(database_path(dir));
}

void survey(DamagedFile& file) {
  if (const auto status = entry_status(file.path)) file.from = file.to = status->st_mtim.tv_sec * kSecond;
  try {
    const auto database = open_damaged(file.path);
    file.runs = starts_of(readable_runs(*database));
    const std::vector<WindowSpan> hours = readable_hours(*database);
    for (const WindowSpan& hour : hours) {
      if (hour.run != kNoRun) file.runs.try_emplace(hour.run, 0);
    }
    if (hours.empty()) return;
    file.from = hours.front().from;
    file.to = hours.back().to;
  } catch (const Error&) {
    return;  // It holds no history that a query could read.
  }
}

}  // namespace

std::vector<DamagedFile> list_damaged_files(const std::string& dir) {
  std::vector<DamagedFile> files;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(dir, error), end; entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (!name.starts_with(kDamagedPrefix)) continue;
    const auto number = text::as_number<std::uint32_t>(name.substr(kDamagedPrefix.size()));
    const std::string path = entry->path();
    const auto status = number && path == damaged_path(dir, *number) ? entry_status(path) : std::nullopt;
    if (std::error_code ignored;
        status && entry->is_regular_file(ignored) && has_the_stores_owner(dir, *status))
      files.push_back({path, *number, file_bytes(path) + file_bytes(path + "-wal")});
  }
  std::ranges::sort(files, {}, &DamagedFile::number);
  return files;
}

std::vector<DamagedFile> survey_damaged_files(const std::string& dir) {
  std::vector<DamagedFile> files = list_damaged_files(dir);
  for (DamagedFile& file : files) survey(file);
  return files;
}

std::string set_database_aside(const std::string& dir) {
  const std::string path = database_path(dir);
  const std::string log = path + "-wal";
  const auto is_the_log = [&, ours = entry_status(log)](const std::string& other) {
    const auto status = entry_status(other);
    return ours && status && status->st_ino == ours->st_ino;
  };
  const std::vector<DamagedFile> earlier = list_damaged_files(dir);
  std::uint64_t number = earlier.empty() ? 0 : earlier.back().number;
  std::string kept;
  do {
    kept = damaged_path(dir, ++number);
  } while (entry_status(kept) || (entry_status(kept + "-wal") && !is_the_log(kept + "-wal")));

  const bool link_log = file_bytes(log) > 0 && !is_the_log(kept + "-wal");
  if ((link_log && link(log.c_str(), (kept + "-wal").c_str()) != 0) ||
      rename(path.c_str(), kept.c_str()) != 0) {
    const int error = errno;
    throw_if_disk_failed(path, error);
    throw Error(path + " is damaged, and cannot be renamed: " + os::error_text(error), "move it away");
  }
  // If a kill comes first, SQLite deletes the log when it finds the database empty.
  unlink(log.c_str());
  unlink((path + "-shm").c_str());
  return kept;
}

bool remove_damaged_file(const DamagedFile& file) {
  if (unlink(file.path.c_str()) != 0) return false;
  for (const char* suffix : {"-wal", "-shm"}) unlink((file.path + suffix).c_str());
  return true;
}

}  // namespace pmc::store
