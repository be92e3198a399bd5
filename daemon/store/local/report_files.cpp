// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/report_files.h"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ctime>
#include <filesystem>

#include "base/os/fd.h"
#include "base/os/file.h"
#include "store/local/folder.h"
#include "store/local/schema.h"

namespace pmc::store {
namespace {

constexpr mode_t kReportsFolderMode = 0750;
constexpr auto kReportOpenings =
    std::to_array<std::string_view>({"Range    ", "Still sampling.", "{\n \"schema\": "});

std::string dated_name(const std::tm& started, RunId run) {
  return fmt::format("run-{:%Y%m%d-%H%M%S}-{}", started, run);
}

bool is_report(const std::string& path) {
  const os::Fd file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  std::array<char, 32> bytes{};
  const ssize_t got = file ? pread(file.get(), bytes.data(), bytes.size(), 0) : 0;
  const std::string_view opening(bytes.data(), std::max<ssize_t>(got, 0));
  return std::ranges::any_of(kReportOpenings,
                             [&](std::string_view ours) { return opening.starts_with(ours); });
}

/// The name is in the local time of its writer, whose zone may have been any.
std::optional<RunId> run_named_by(const std::string& stem, const RunStarts& runs) {
  constexpr std::time_t kZoneStep = 15 * kMinute / kSecond;
  constexpr std::time_t kWidestZone = 15 * kHour / kSecond;
  std::tm shown{};
  const char* number = strptime(stem.c_str(), "run-%Y%m%d-%H%M%S-", &shown);
  const auto run = number == nullptr ? runs.end() : runs.find(std::strtoll(number, nullptr, 10));
  if (run == runs.end()) return std::nullopt;
  const std::time_t zone = timegm(&shown) - run->second / kSecond;
  if (zone % kZoneStep != 0 || std::abs(zone) > kWidestZone || stem != dated_name(shown, run->first)) {
    return std::nullopt;
  }
  return run->first;
}

}  // namespace

std::string reports_folder(const std::string& dir) {
  return dir + (dir.ends_with('/') ? "" : "/") + "reports";
}

std::string save_reports(const std::string& dir, const RunReports& reports) {
  const auto& [run, text, json] = reports;
  struct stat status {};
  const mode_t mode = stat(database_path(dir).c_str(), &status) == 0 ? status.st_mode & kFileMode : kFileMode;
  const std::string folder = reports_folder(dir) + "/";
  mkdir(folder.c_str(), kReportsFolderMode);  // If this fails, so does the writing, and that says why.
  const auto save = [&](const std::string& path, std::string_view bytes) {
    if (lstat(path.c_str(), &status) == 0 && !is_report(path)) return false;
    os::replace_file(path, bytes, mode);
    return true;
  };
  const std::time_t seconds = run.run.started / kSecond;
  std::tm started{};
  localtime_r(&seconds, &started);
  std::string shown;
  for (const std::string& stem : {folder + dated_name(started, run.id), folder + "latest"}) {
    save(stem + ".json", json);
    if (save(stem + ".txt", text)) shown = stem + ".txt";
  }
  if (shown.empty()) throw Error("other files in " + folder + " have the reports' names", "move them away");
  return shown;
}

RunStarts starts_of(const std::vector<StoredRun>& runs) {
  RunStarts starts;
  for (const StoredRun& stored : runs) starts[stored.id] = stored.run.started;
  return starts;
}

std::vector<ReportFile> list_reports(const std::string& dir, const RunStarts& runs) {
  std::vector<ReportFile> reports;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(reports_folder(dir), error), end; entry != end;
       entry.increment(error)) {
    const std::filesystem::path& path = entry->path();
    if (path.extension() != ".txt" && path.extension() != ".json") continue;
    const auto run = path.stem() == "latest" && is_report(path) ? kNoRun : run_named_by(path.stem(), runs);
    const auto size = run ? regular_file_size(path) : std::nullopt;
    if (size) reports.push_back({path, *size, *run});
  }
  std::ranges::sort(reports, std::greater<>(), &ReportFile::run);
  return reports;
}

bool remove_report(const ReportFile& report) {
  return is_report(report.path) && unlink(report.path.c_str()) == 0;
}

}  // namespace pmc::store
