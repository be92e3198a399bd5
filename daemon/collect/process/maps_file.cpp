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

std::vector<Mapping> parse_maps(std::string_view text) {
  std::vector<Mapping> mappings;
  while (!text.empty()) {
    std::string_view line = text::take_until(text, '\n');
    Mapping mapping;
    mapping.start = text::number_in(text::take_until(line, '-'), 16);
    const std::uint64_t end = text::number_in(text::take_until(line, ' '), 16);
    if (text::take_until(line, ' ').find('x') == std::string_view::npos || end <= mapping.start) continue;
    mapping.length = end - mapping.start;
    mapping.offset = text::number_in(text::take_until(line, ' '), 16);
    mapping.device_major = text::number_in(text::take_until(line, ':'), 16);
    mapping.device_minor = text::number_in(text::take_until(line, ' '), 16);
    mapping.inode = text::number_in(text::take_until(line, ' '));
    mapping.path = unescape_newlines(line.substr(std::min(line.size(), line.find_first_not_of(' '))));
    mappings.push_back(std::move(mapping));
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
  if (got <= 0) return std::nullopt;
  bytes_read_ += static_cast<std::size_t>(got);
  partial_line_.append(piece.data(), static_cast<std::size_t>(got));
  const std::size_t whole = partial_line_.rfind('\n') + 1;
  std::vector<Mapping> mappings = parse_maps(std::string_view(partial_line_).substr(0, whole));
  partial_line_ = partial_line_.substr(whole, kLongestMapsLine);
  return mappings;
}

}  // namespace pmc::process
