// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/process/maps_file.h"

#include <fcntl.h>

#include <array>
#include <cerrno>

#include "base/os/process_tree.h"
#include "base/text/fields.h"

namespace pmc::process {
namespace {

/// A path in this file is not held to PATH_MAX: it is as long as folders are deep.
constexpr std::size_t kLongestMapsLine = 4 * 4096 + 256;

std::string unescape_newlines(std::string_view path) {
  constexpr std::string_view kNewline = "\\012";
  std::string plain;
  for (std::size_t at = 0; (at = path.find(kNewline)) != std::string_view::npos;) {
    plain.append(path.substr(0, at)).push_back('\n');
    path.remove_prefix(at + kNewline.size());
  }
  return plain.append(path);
}

}  // namespace

// Next to a piece of the file's code, the copy has that piece's distance between address and offset.
// Otherwise the segments on both sides must agree on it.
void MapsParser::release_held(const Mapping& next, bool next_is_code, std::vector<Mapping>& mappings) {
  Mapping& copy = mappings.emplace_back(*std::exchange(held_, std::nullopt));
  if (next.inode != last_file_.inode || next.path != last_file_.path) return;
  const auto shift = [](const Mapping& mapping) { return mapping.start - mapping.offset; };
  const bool follows_code = last_file_is_code_ && last_file_.start + last_file_.length == copy.start;
  const bool precedes_code = next_is_code && next.start == copy.start + copy.length;
  if (!follows_code && !precedes_code && shift(next) != shift(last_file_)) return;
  const Mapping& model = precedes_code && !follows_code ? next : last_file_;
  if (copy.start < shift(model)) return;
  const auto [start, length] = std::pair(copy.start, copy.length);
  copy = model;
  copy.offset = start - shift(model);
  copy.start = start;
  copy.length = length;
}

std::vector<Mapping> MapsParser::parse(std::string_view text) {
  std::vector<Mapping> mappings;
  while (!text.empty()) {
    std::string_view line = text::take_until(text, '\n');
    Mapping mapping;
    mapping.start = text::number_in(text::take_until(line, '-'), 16);
    const std::uint64_t end = text::number_in(text::take_until(line, ' '), 16);
    const bool is_code = text::take_until(line, ' ').find('x') != std::string_view::npos;
    if (end <= mapping.start) continue;
    mapping.length = end - mapping.start;
    mapping.offset = text::number_in(text::take_until(line, ' '), 16);
    mapping.device_major = text::number_in(text::take_until(line, ':'), 16);
    mapping.device_minor = text::number_in(text::take_until(line, ' '), 16);
    mapping.inode = text::number_in(text::take_until(line, ' '));
    mapping.path = unescape_newlines(line.substr(std::min(line.size(), line.find_first_not_of(' '))));
    if (held_) release_held(mapping, is_code, mappings);
    const bool is_memory = mapping.inode == 0 || mapping.path.ends_with(" (deleted)");
    if (is_code && is_memory && last_file_.inode != 0 && mapping.inode != last_file_.inode &&
        mapping.start % kHugePage == 0) {
      held_ = std::move(mapping);
      continue;
    }
    if (is_code) mappings.push_back(mapping);
    last_file_ = std::move(mapping);
    last_file_is_code_ = is_code;
  }
  return mappings;
}

MapsFile::MapsFile(std::uint32_t task)
    : file_(open(os::proc_path(task, "maps").c_str(), O_RDONLY | O_CLOEXEC)) {}

std::optional<std::vector<Mapping>> MapsFile::read() {
  std::array<char, 16384> piece;  // NOLINT(*-member-init): read() fills it
  ssize_t got = 0;
  do {
    got = ::read(file_.get(), piece.data(), piece.size());
  } while (got < 0 && errno == EINTR);
  if (got <= 0) {
    std::optional<Mapping> held = parser_.finish();
    return held ? std::optional(std::vector{*std::move(held)}) : std::nullopt;
  }
  bytes_read_ += static_cast<std::size_t>(got);
  partial_line_.append(piece.data(), static_cast<std::size_t>(got));
  const std::size_t whole = partial_line_.rfind('\n') + 1;
  std::vector<Mapping> mappings = parser_.parse(std::string_view(partial_line_).substr(0, whole));
  partial_line_ = partial_line_.substr(whole, kLongestMapsLine);
  return mappings;
}

}  // namespace pmc::process
