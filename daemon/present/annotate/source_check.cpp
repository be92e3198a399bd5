// SPDX-License-Identifier: GPL-2.0-or-later
// A checksum settles it. Without one, the text must have each function's name on its declared line, and
// code wherever the line table points. Macros make names and columns that are in no text, so a line that
// may use one proves nothing.
#include "present/annotate/source_check.h"

#include <fmt/format.h>
#include <md5.h>

#include <algorithm>
#include <array>

#include "base/text/fields.h"

namespace pmc::present {
namespace {

using Lines = std::vector<std::string_view>;
constexpr std::size_t kNowhere = std::string_view::npos;
/// So many lines in a row, or the last one, must have nothing at their columns. Preprocessing by itself, as
/// distcc does, shifts the columns of a few.
constexpr int kMisfitsInARow = 2;
constexpr std::size_t kLongestQualifier = 6;  ///< In lines.
constexpr std::size_t kFewestMissingVariables = 3;
/// An edit moves all that follows it. Among so many names in their places, a single stray one is a quirk.
constexpr std::size_t kOutweighOneStray = 16;
constexpr auto kStatements = std::to_array<std::string_view>({"if", "for", "while", "switch", "return"});

std::string md5_of(std::string_view text) {
  MD5_CTX context;
  std::array<std::uint8_t, MD5_DIGEST_LENGTH> digest{};
  MD5Init(&context);
  MD5Update(&context, reinterpret_cast<const std::uint8_t*>(text.data()), text.size());
  MD5Final(digest.data(), &context);
  return {digest.begin(), digest.end()};
}

/// A checkout may have changed the ends of the lines, and nothing else.
bool has_checksum(std::string_view text, const Lines& lines, const std::string& md5) {
  const auto with_ends = [&](std::string_view end) {
    return fmt::format("{}{}", fmt::join(lines, end), text.ends_with('\n') ? end : "");
  };
  return md5_of(text) == md5 || md5_of(with_ends("\n")) == md5 || md5_of(with_ends("\r\n")) == md5;
}

bool in_word(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' ||
         static_cast<unsigned char>(c) >= 0x80;
}

Lines words_of(std::string_view line) {
  Lines words;
  for (const auto* at = line.begin(); (at = std::find_if(at, line.end(), in_word)) != line.end();) {
    words.emplace_back(at, std::find_if_not(at, line.end(), in_word));
    at = words.back().end();
  }
  return words;
}

/// Fortran's names have no case.
bool has_word(std::string_view line, std::string_view word) {
  const auto same = [](unsigned char a, unsigned char b) { return std::tolower(a) == std::tolower(b); };
  return std::ranges::any_of(words_of(line),
                             [&](std::string_view each) { return std::ranges::equal(each, word, same); });
}

std::string_view unindented(std::string_view line) {
  return line.substr(std::min(line.size(), line.find_first_not_of(" \t\f\v")));
}

bool holds_code(std::string_view line) {
  for (line = unindented(line); line.starts_with("/*");) {
    const std::size_t end = line.find("*/", 2);
    line = end == kNowhere ? "" : unindented(line.substr(end + 2));
  }
  return !line.empty() && !line.starts_with("//");
}

bool in_capitals(std::string_view word) {
  return word.size() > 1 &&
         std::ranges::none_of(word, [](unsigned char c) { return std::islower(c) != 0; }) &&
         std::isdigit(static_cast<unsigned char>(word[0])) == 0;
}

bool token_starts_at(std::string_view line, std::size_t column) {
  if (column == 0 || column > line.size() || std::isspace(static_cast<unsigned char>(line[column - 1])) != 0)
    return false;
  return column == 1 || !in_word(line[column - 1]) || !in_word(line[column - 2]);
}

/// The word that a declaration has in the text; empty if the compiler made its name up.
std::string_view written_name(const lines::Declaration& declared) {
  std::string_view name = declared.name;
  if (name.starts_with("operator") && !std::ranges::all_of(name, in_word)) return "operator";
  if (declared.function && name.starts_with('~')) name.remove_prefix(1);
  name = name.substr(0, name.find('<'));
  return std::ranges::all_of(name, in_word) ? name : "";
}

/// GCC places a member that is defined outside its class where its qualified name begins.
bool begins_qualified_name(const Lines& lines, std::size_t number, std::string_view name) {
  std::string head;
  for (std::size_t index = number - 1; index < std::min(lines.size(), number + kLongestQualifier); ++index) {
    const std::string_view line = unindented(lines[index]);
    if (holds_code(line) && !line.starts_with('#')) head += line;
  }
  head = head.substr(0, head.find_first_of(";{}"));
  return head.find(fmt::format("::{}", name)) != kNowhere ||
         head.find(fmt::format("::~{}", name)) != kNowhere;
}

/// Whether a macro on the line may have made a function of that name.
bool may_generate(std::string_view line, std::string_view name) {
  if (unindented(line).starts_with('#') || line.find('$') != kNowhere) return true;
  bool first = true;
  for (const std::string_view word : words_of(line)) {
    const std::string_view after = unindented({word.end(), line.end()});
    const bool called = after.starts_with('(') || after.starts_with('!');
    const bool alone = first && (after.empty() || after == ";") && word.begin() == unindented(line).begin();
    if (in_capitals(word) && (called || alone || after.starts_with(')'))) return true;
    if (first && (called || alone) && std::ranges::count(kStatements, word) == 0) return true;
    if (called && word.size() > 2 && name.find(word) != kNowhere) return true;
    first = first && (word == "static" || word == "extern" || word == "inline");
  }
  return false;
}

/// Whether the name is written somewhere. One that a macro puts in another's place is not.
bool is_written(const Lines& lines, std::string_view name) {
  return std::ranges::any_of(lines, [&](std::string_view line) {
    return line.find(name) != kNowhere && holds_code(line) && !unindented(line).starts_with('#') &&
           has_word(line, name);
  });
}

std::string why_not_declared(const Lines& lines, const lines::SourceFacts& facts, bool functions) {
  std::size_t found = 0;
  std::vector<std::string> missing;
  std::vector<std::string> moved;
  for (const lines::Declaration& declared : facts.declarations) {
    const std::string_view name = written_name(declared);
    if (declared.function != functions || name.empty()) continue;
    const std::string_view line = declared.line <= lines.size() ? lines[declared.line - 1] : "";
    const bool code = holds_code(line);
    if (code && (has_word(line, name) || (functions && begins_qualified_name(lines, declared.line, name)))) {
      ++found;
      continue;
    }
    const bool macro =
        functions
            ? may_generate(line, name)
            : line.find_first_of("($#") != kNowhere || std::ranges::any_of(words_of(line), in_capitals) ||
                  (token_starts_at(line, declared.column) && in_word(line[declared.column - 1]));
    if (code && macro) continue;
    missing.push_back(fmt::format("line {} does not declare {}", declared.line, name));
    const bool exact = facts.c_family && (functions || declared.column != 0);
    if ((!code && (functions || exact)) || (exact && is_written(lines, name)))
      moved.push_back(missing.back());
    if (moved.size() > 1) return moved.front();
  }
  if (!moved.empty() && found < kOutweighOneStray) return moved.front();
  return missing.size() > found && (functions || missing.size() >= kFewestMissingVariables) ? missing.front()
                                                                                            : "";
}

std::string why_not_code(const Lines& lines, const lines::SourceFacts& facts) {
  int misfits = 0;
  for (const auto& [number, columns] : facts.code) {
    if (number > lines.size()) return fmt::format("it has no line {}", number);
    const std::string_view line = lines[number - 1];
    // Compilers put code of their own at the first line.
    if (number > 1 && !holds_code(line)) return fmt::format("line {} holds no code", number);
    if (!facts.c_family || columns.empty()) continue;
    if (std::ranges::any_of(columns,
                            [line](std::uint32_t column) { return token_starts_at(line, column); })) {
      misfits = 0;
    } else if (line.find('$') == kNowhere && std::ranges::none_of(words_of(line), in_capitals)) {
      if (++misfits == kMisfitsInARow || number == facts.code.rbegin()->first) {
        return fmt::format("the code of line {} is not where it was", number);
      }
    }
  }
  return "";
}

}  // namespace

std::vector<std::string_view> split_lines(std::string_view text) {
  Lines lines;
  while (!text.empty()) {
    std::string_view line = text::take_until(text, '\n');
    if (line.ends_with('\r')) line.remove_suffix(1);
    lines.push_back(line);
  }
  return lines;
}

std::string why_not_script(std::string_view text, const Function& function,
                           std::span<const std::uint64_t> code) {
  constexpr std::size_t kLongestHead = 40;
  const Lines lines = split_lines(text);
  for (const std::uint64_t number : code) {
    if (number > lines.size()) return fmt::format("it has no line {}", number);
    // Code whose line was not known stands at the function's first.
    if (number > function.start &&
        (!holds_code(lines[number - 1]) || unindented(lines[number - 1]).starts_with('#')))
      return fmt::format("line {} holds no code", number);
  }
  std::string_view name = std::string_view(function.name).substr(0, function.name.find('('));
  name.remove_prefix(name.rfind('.') + 1);
  if (name.empty() || !std::ranges::all_of(name, in_word) || function.start - 1 >= lines.size()) return "";
  // Python's first line is that of its first decorator or its def, and Java's that of its first statement.
  const bool looks_up = function.name.ends_with(')');
  const bool is_decorated = unindented(lines[function.start - 1]).starts_with('@');
  for (std::size_t index = function.start - 1, left = kLongestHead; index < lines.size() && left > 0;
       --left) {
    const std::string_view line = unindented(lines[index]);
    const bool defines =
        line.starts_with("def ") || line.starts_with("async def ") || line.starts_with("class ");
    if (has_word(line, name) && (looks_up || defines)) return "";
    if (looks_up ? line.starts_with('}') && index + 1 < function.start : defines || !is_decorated) break;
    index += looks_up ? -1 : 1;
  }
  return fmt::format("{} does not begin at line {}", name, function.start);
}

std::string why_not_source(std::string_view text, const lines::SourceFacts& facts) {
  if (!facts.md5.empty()) {
    return has_checksum(text, split_lines(text), facts.md5)
               ? ""
               : "its MD5 is not the one that the compiler noted";
  }
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const Lines lines = split_lines(text.substr(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0));
  std::string why = why_not_declared(lines, facts, true);
  if (why.empty()) why = why_not_declared(lines, facts, false);
  return why.empty() ? why_not_code(lines, facts) : why;
}

}  // namespace pmc::present
