// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/worker/fatal_inputs.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>

namespace pmc::code {

Input Input::of_file(int fd, std::string path) {
  struct stat file {};
  if (fstat(fd, &file) != 0) return {.name = std::move(path)};
  // The time of the last write can be set at will, but that of the last change cannot.
  return {file.st_uid,
          fmt::format("{}:{}:{}:{}.{}", file.st_dev, file.st_ino, file.st_size, file.st_ctim.tv_sec,
                      file.st_ctim.tv_nsec),
          std::move(path)};
}

void FatalInputs::add(Entry entry) {
  constexpr std::size_t kLongestName = 256;
  if (entry.input.key.empty() || find(entry.operation, entry.input, entry.time)) return;
  entry.input.name = entry.input.name.substr(0, kLongestName);
  entry.input.name.shrink_to_fit();
  entries_.push_back(std::move(entry));
  if (entries_.size() <= kMost) return;
  std::map<uid_t, std::size_t> counts;
  for (const Entry& each : entries_) ++counts[each.input.owner];
  entries_.erase(
      std::ranges::max_element(entries_, {}, [&](const Entry& each) { return counts[each.input.owner]; }));
}

std::optional<WorkerError> FatalInputs::find(std::string_view operation, const Input& input, Nanos now) {
  const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return entry.input.key == input.key && entry.operation == operation;
  });
  if (found == entries_.end()) return std::nullopt;
  if (!found->error.temporary() || now - found->time < kRetryAfter) return found->error;
  entries_.erase(found);
  return std::nullopt;
}

}  // namespace pmc::code
