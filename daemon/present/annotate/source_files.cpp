// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/annotate/source_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/os/untrusted_file.h"
#include "base/text/path_ends.h"
#include "present/annotate/source_access.h"
#include "present/annotate/source_check.h"

namespace pmc::present {
namespace {

constexpr off_t kLargestSource = 64 << 20;
constexpr std::ptrdiff_t kMostSourceLines = 1'000'000;
constexpr std::size_t kLongestSourceLine = 400;
constexpr std::size_t kMostRefusals = 3;

/// Longer ends come first, whichever folder they are in.
std::vector<std::string> paths_to_try(const std::string& path, const std::vector<std::string>& dirs) {
  const std::string rooted = path.starts_with('/') ? path : "/" + path;
  std::vector<std::string> candidates;
  for (std::size_t slash = 0; slash != std::string::npos; slash = rooted.find('/', slash + 1)) {
    for (const std::string& dir : dirs) candidates.push_back(dir + rooted.substr(slash));
  }
  candidates.push_back(path);
  return candidates;
}

/// Whether the file at `candidate` is rather another of the build's files with that name, by its folders.
bool is_namesake(const std::string& candidate, const std::string& path, const lines::SourceFacts& facts) {
  std::error_code error;
  const std::string whole = std::filesystem::absolute(candidate, error).lexically_normal();
  return std::ranges::any_of(facts.namesakes, [&](const std::string& other) {
    return text::common_end(whole, other) > text::common_end(whole, path);
  });
}

}  // namespace

std::vector<std::string> SourceFiles::read(const std::string& path, const lines::SourceFacts& facts,
                                           const std::function<std::string(std::string_view)>& why_not) {
  std::string refusal;
  for (const std::string& candidate : paths_to_try(path, dirs_)) {
    const std::optional<std::string> text = os::read_at_most(
        only_public_ ? open_public_source(candidate, dirs_) : os::open_regular(candidate), kLargestSource);
    if (!text) continue;
    const bool namesake = is_namesake(candidate, path, facts);
    if (namesake && facts.md5.empty()) continue;
    const std::string why = std::ranges::count(*text, '\n') > kMostSourceLines
                                ? "it has over a million lines"
                                : as_nobody([&] { return why_not(*text); });
    if (why.empty()) {
      std::vector<std::string> lines;
      for (const std::string_view line : split_lines(*text))
        lines.emplace_back(line.substr(0, kLongestSourceLine));
      return lines;
    }
    if (refusal.empty() && !namesake) {
      refusal = fmt::format(
          "{} does not match the build ({}), and is left out; --source-dir says where the sources of this "
          "build are",
          candidate, why);
    }
  }
  if (refusal.empty()) {
    missing_.push_back(path);
  } else {
    refusals_.push_back(refusal);
  }
  return {};
}

std::optional<std::string> SourceFiles::text_of(const lines::Line& line, std::uint64_t offset) {
  if (!line.known()) return std::nullopt;
  const auto [file, added] = files_.try_emplace(line.file);
  if (added) {
    const lines::SourceFacts facts = symbolizer_.source_facts(lines_, offset, line.file);
    file->second = read(line.file, facts, [&](std::string_view text) { return why_not_source(text, facts); });
  }
  if (line.number > file->second.size()) return std::nullopt;
  return file->second[line.number - 1];
}

std::vector<std::string> SourceFiles::script_of(const std::string& path, const Function& function,
                                                std::span<const std::uint64_t> code) {
  return read(path, {}, [&](std::string_view text) { return why_not_script(text, function, code); });
}

std::vector<std::string> SourceFiles::warnings() const {
  std::vector<std::string> warnings = refusals_;
  if (warnings.size() > kMostRefusals) {
    warnings.resize(kMostRefusals);
    warnings.push_back(fmt::format("{} more do not match it either", refusals_.size() - kMostRefusals));
  }
  if (!missing_.empty()) {
    warnings.push_back(
        fmt::format("cannot read {}{}; {}--source-dir says where the sources are", missing_.front(),
                    missing_.size() > 1 ? fmt::format(" and {} more", missing_.size() - 1) : "",
                    only_public_ ? "pmcd shows only files that everyone may read, unless its " : ""));
  }
  return warnings;
}

}  // namespace pmc::present
