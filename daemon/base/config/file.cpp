// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/config/file.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <toml++/toml.h>

#include <algorithm>

#include "base/model/error.h"
#include "base/os/file.h"
#include "base/text/limits.h"
#include "base/text/suggest.h"

namespace pmc::config {
namespace {

constexpr off_t kLargestFile = 64 << 10U;
/// toml++ recurses once for each part of a dotted key, without a limit. No key of ours has a dot.
constexpr std::ptrdiff_t kMostDotsInALine = 200;

/// The line, without blanks at its ends.
std::string line_of(std::string_view bytes, std::size_t number) {
  for (; number > 1 && bytes.find('\n') != std::string_view::npos; --number) {
    bytes.remove_prefix(bytes.find('\n') + 1);
  }
  std::string line(bytes.substr(0, bytes.find('\n')));
  line.erase(line.find_last_not_of(" \t\r") + 1);
  return line.erase(0, line.find_first_not_of(" \t"));
}

std::string without_comment(const std::string& line) {
  return line.substr(0, line.find('#'));
}

/// Most mistakes are values such as 30d, which need quotes.
std::string remedy_for(const std::string& line) {
  const std::size_t equals = line.find('=');
  if (line.find("\xe2\x80") != std::string::npos) return "use plain quotes, not typographic ones";
  if (line.find("\xc2\xa0") != std::string::npos) return "replace the no-break space with a plain one";
  if (line.find('\r') != std::string::npos) return "end the lines with LF or CRLF";
  if (equals == std::string::npos || line.size() > 100) return "write each option as key = \"value\"";
  const std::string value = line_of(line.substr(equals + 1, line.find(" #", equals) - equals - 1), 1);
  if (value.empty() || value.find_first_of("\"'[{") != std::string::npos) {
    return "write each option as key = \"value\"";
  }
  const std::string key = line_of(line.substr(0, equals), 1);
  for (const char* word : {"yes", "no", "on", "off", "True", "False", "TRUE", "FALSE"}) {
    if (value == word) return "write " + key + " = true or false";
  }
  return "write " + key + " = \"" + value + "\"";
}

toml::table parse_toml(std::string_view bytes, const std::string& path) {
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff") ||
      bytes.find('\0') != std::string_view::npos) {
    throw Error(place(path, 1) + "this is not UTF-8 text", "save it as UTF-8, not as UTF-16");
  }
  std::size_t number = 1;
  std::ptrdiff_t dots = 0;
  for (const char letter : bytes) {
    number += letter == '\n' ? 1 : 0;
    dots = letter == '\n' ? 0 : dots + (letter == '.' ? 1 : 0);
    if (dots > kMostDotsInALine) throw Error(place(path, number) + "the line has too many dots", "split it");
  }
  try {
    return toml::parse(bytes);
  } catch (const toml::parse_error& error) {
    const std::string cause(error.description());
    const std::size_t line = error.source().begin.line;
    throw Error(place(path, line) + cause, cause.find("redefine") != std::string::npos ? "give each key once"
                                           : cause.find("utf-8") != std::string::npos
                                               ? "save the file as UTF-8"
                                               : remedy_for(line_of(bytes, line)));
  }
}

const cli::Flag& flag_for(std::string key, const std::vector<cli::Flag>& flags, const std::string& where) {
  const std::string typed = key;
  std::ranges::replace(key, '_', '-');
  std::vector<std::string> known;
  for (const cli::Flag& flag : flags) {
    if (std::ranges::count(flag.names, "--" + key) > 0) return flag;
    known.push_back(flag.key());
  }
  throw Error(where + "unknown key '" + typed + "'",
              text::suggestion(key, known, "the keys are the long flags that --help lists"));
}

std::string value_text(const toml::node& node, const cli::Flag& flag, const std::string& where) {
  if (flag.words == 0) {
    if (!node.is_boolean())
      throw Error(where + flag.key() + " is a switch", "write true or false, without quotes");
    return node.as_boolean()->get() ? "true" : "false";
  }
  if (node.is_string() && node.as_string()->get().find('\0') == std::string::npos)
    return node.as_string()->get();
  if (node.is_integer()) return std::to_string(node.as_integer()->get());
  if (node.is_floating_point()) return fmt::format("{}", node.as_floating_point()->get());
  throw Error(where + flag.key() + " takes text or a number",
              "write " + flag.key() + " = \"" + flag.placeholder + "\"");
}

void add_entries(const toml::node& node, const cli::Flag& flag, std::string_view bytes,
                 const std::string& path, std::vector<Entry>& entries) {
  const auto add = [&](const toml::node& one) {
    const std::size_t line = one.source().begin.line;
    if (one.is_floating_point() && text::may_group_thousands(without_comment(line_of(bytes, line)))) {
      throw Error(place(path, line) + flag.key() + " has a point that may mark thousands or a fraction",
                  "write thousands without it, as in 2000, and a fraction as in 2.5");
    }
    entries.push_back({{flag.key(), value_text(one, flag, place(path, line))}, line});
  };
  if (!node.is_array() || !flag.adds_up) {
    add(node);
    return;
  }
  for (const toml::node& element : *node.as_array()) add(element);
}

}  // namespace

std::string place(const std::string& path, std::size_t line) {
  return fmt::format("{}:{}: ", path, line);
}

std::vector<Entry> parse(std::string_view bytes, const std::string& path,
                         const std::vector<cli::Flag>& flags) {
  std::vector<Entry> entries;
  std::vector<const cli::Flag*> seen;
  const toml::table table = parse_toml(bytes, path);
  for (const auto& [key, node] : table) {
    const std::string where = place(path, key.source().begin.line);
    if (node.is_table()) {
      throw Error(where + "'" + std::string(key.str()) + "' is a section, and there are none",
                  "put each key = value at the top level");
    }
    const cli::Flag& flag = flag_for(std::string(key.str()), flags, where);
    if (std::ranges::count(seen, &flag) > 0)
      throw Error(where + flag.key() + " is given twice", "give it once");
    seen.push_back(&flag);
    add_entries(node, flag, bytes, path, entries);
  }
  std::ranges::stable_sort(entries, {}, &Entry::line);
  return entries;
}

std::vector<Entry> read(const std::string& path, const std::vector<cli::Flag>& flags) {
  if (path == "/dev/null") return {};
  struct stat status {};
  if (stat(path.c_str(), &status) == 0 && (!S_ISREG(status.st_mode) || status.st_size > kLargestFile)) {
    throw Error(path + " is no configuration file", "give a plain file of 64 KiB at most");
  }
  const std::optional<std::string> bytes = os::read_file(path);
  if (!bytes) {
    throw Error("cannot read " + path + ": " + os::error_text(errno), "name another file with --config");
  }
  return parse(*bytes, path, flags);
}

}  // namespace pmc::config
