// SPDX-License-Identifier: GPL-2.0-or-later
#include "annotate/source_files.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include "os/untrusted_file.h"
#include "symbols/bytes.h"

namespace pmc::annotate {
namespace {

constexpr std::uint64_t kLargestSource = 64U << 20U;
constexpr std::size_t kLongestSourceLine = 400;

os::Fd open_source(const std::string& path, const std::vector<std::string>& dirs) {
  const std::string rooted = "/" + path;
  for (const std::string& dir : dirs) {
    for (std::size_t slash = 0; slash != std::string::npos; slash = rooted.find('/', slash + 1)) {
      if (os::Fd file = os::open_regular(dir + rooted.substr(slash))) return file;
    }
  }
  return os::open_regular(path);
}

std::vector<std::string> split_source(std::string_view text) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    if (line.ends_with('\r')) line.remove_suffix(1);
    lines.emplace_back(line.substr(0, kLongestSourceLine));
  }
  return lines;
}

std::string first_and_others(const std::vector<std::string>& paths) {
  return paths.front() + (paths.size() > 1 ? fmt::format(" and {} more", paths.size() - 1) : "");
}

}  // namespace

std::vector<std::string> SourceFiles::read(const std::string& path) {
  os::Fd file = open_source(path, dirs_);
  struct stat status {};
  if (file && fstat(file.get(), &status) == 0 &&
      static_cast<std::uint64_t>(status.st_size) <= kLargestSource) {
    try {
      const symbols::Bytes bytes(std::move(file));
      if (status.st_mtime > built_) changed_.push_back(path);
      return split_source(bytes.text(0, bytes.size()));
    } catch (const symbols::BadFile&) {
      // It shrank while it was read.
    }
  }
  missing_.push_back(path);
  return {};
}

std::optional<std::string> SourceFiles::text_of(const lines::Line& line) {
  if (!line.known()) return std::nullopt;
  const auto [file, added] = files_.try_emplace(line.file);
  if (added) file->second = read(line.file);
  if (line.number > file->second.size()) return std::nullopt;
  return file->second[line.number - 1];
}

std::vector<std::string> SourceFiles::warnings() const {
  std::vector<std::string> warnings;
  if (!missing_.empty()) {
    warnings.push_back(
        fmt::format("cannot read {}; --source-dir says where the sources are", first_and_others(missing_)));
  }
  if (!changed_.empty()) {
    warnings.push_back(
        fmt::format("{} changed after the code was built, so the text shown may be of other lines",
                    first_and_others(changed_)));
  }
  return warnings;
}

}  // namespace pmc::annotate
