// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/process/script.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/os/fd.h"
#include "base/os/process_tree.h"
#include "base/text/fields.h"
#include "base/text/path_ends.h"

namespace pmc::process {
namespace {

/// A class path can be very long, and the main class follows it.
constexpr std::size_t kMostCommandBytes = 512U << 10U;
constexpr std::size_t kLongestScriptName = 128;

/// How an interpreter reads its command line. Lists have blanks between their words.
struct Grammar {
  std::string_view names;  ///< A version may follow.
  // Options of one letter, which may be run together.
  std::string_view plain_letters;
  std::string_view valued_letters;    ///< The rest of the word is the value, or else the next word.
  std::string_view attached_letters;  ///< The rest of the word is the value, if there is one.
  std::string_view naming_letters;    ///< As a valued one, and the value is what runs.
  // Options that are whole words.
  std::string_view plain;
  std::string_view plain_starts;
  std::string_view valued;
  std::string_view naming;
  bool takes_assignments = false;  ///< Any other "--NAME=VALUE" is harmless, and "--" ends the options.
  /// With these, any other long option may go before a file that ends so, unless it gives the code to run.
  std::string_view endings;
  std::string_view inline_code;
};

constexpr auto kGrammars = std::to_array<Grammar>({
    {.names = "python pypy",
     .plain_letters = "bBdEiIOPqRsSuvx",
     .valued_letters = "WX",
     .naming_letters = "m",
     .valued = "--check-hash-based-pycs",
     .takes_assignments = true},
    {.names = "java",
     .plain =
         "-jar -server -client -d64 -esa -dsa -showversion --show-version --enable-preview --disable-@files",
     .plain_starts = "-X -D -agentlib: -agentpath: -javaagent: -verbose -ea -da -enableassertions "
                     "-disableassertions -splash:",
     .valued = "-cp -classpath --class-path -p --module-path --upgrade-module-path --add-modules --add-opens "
               "--add-exports --add-reads --patch-module --limit-modules --enable-native-access --source",
     .naming = "-m --module",
     .takes_assignments = true},
    {.names = "node nodejs",
     .valued = "-r --require --import --loader --experimental-loader -C --conditions",
     .takes_assignments = true,
     .endings = ".js .mjs .cjs .ts .mts",
     .inline_code = "--eval --print --run"},
    {.names = "perl", .plain_letters = "acdfnpsStTuUwWX", .valued_letters = "I", .attached_letters = "iMmx"},
    {.names = "ruby",
     .plain_letters = "acdlnpsSvwWy012",
     .valued_letters = "CEIr",
     .attached_letters = "ix",
     .plain = "--yjit --jit --verbose",
     .plain_starts = "--enable- --disable-"},
    {.names = "php", .plain_letters = "nqH", .valued_letters = "cdz", .naming_letters = "f"},
    {.names = "sh bash dash ash ksh zsh",
     .plain_letters = "abefhklmnpruvxBCEHPT",
     .valued_letters = "o",
     .plain = "--login --norc --noprofile --posix"},
    {.names = "lua luajit", .plain_letters = "vEW", .valued_letters = "l"},
    {.names = "dotnet", .plain = "exec", .valued = "--runtimeconfig --depsfile --additionalprobingpath"},
});

template <typename Test>
bool any_word(std::string_view list, const Test& test) {
  while (!list.empty()) {
    if (test(text::take_until(list, ' '))) return true;
  }
  return false;
}

bool is_listed(std::string_view list, std::string_view word) {
  return any_word(list, [&](std::string_view listed) { return listed == word; });
}

const Grammar* grammar_of(std::string_view name) {
  const auto* const found = std::ranges::find_if(kGrammars, [&](const Grammar& grammar) {
    return any_word(grammar.names, [&](std::string_view stem) {
      // A free-threaded or debugging Python has a letter after its version.
      const std::string_view version = name.substr(std::min(name.size(), stem.size()));
      return name.starts_with(stem) &&
             (version.empty() || (std::isdigit(static_cast<unsigned char>(version[0])) != 0 &&
                                  version.find_first_not_of("0123456789.td") == std::string_view::npos));
    });
  });
  return found == kGrammars.end() ? nullptr : found;
}

/// Many programs start in a file of one of these names, so its folder says more.
std::string short_name(std::string_view path) {
  const std::string_view file = text::last_parts(path, 1);
  const bool is_common = is_listed("main __main__ index manage", file.substr(0, file.rfind('.')));
  std::string_view name = is_common ? text::last_parts(path, 2) : file;
  if (name.starts_with("./")) name.remove_prefix(2);
  return std::string(name.substr(name.size() - std::min(name.size(), kLongestScriptName)));
}

enum class Option : std::uint8_t { whole, takes_next, names_next, names_rest, unknown };

/// For Option::names_rest, `word` is cut down to the name.
Option read_option(const Grammar& grammar, std::string_view& word) {
  if (word == "--") return grammar.takes_assignments ? Option::whole : Option::unknown;
  if (is_listed(grammar.valued, word)) return Option::takes_next;
  if (is_listed(grammar.naming, word)) return Option::names_next;
  if (is_listed(grammar.plain, word) ||
      any_word(grammar.plain_starts, [&](std::string_view start) { return word.starts_with(start); }))
    return Option::whole;
  if (const std::size_t equals = word.find('='); word.starts_with("--") && equals != std::string_view::npos) {
    if (!is_listed(grammar.naming, word.substr(0, equals)))
      return grammar.takes_assignments ? Option::whole : Option::unknown;
    word.remove_prefix(equals + 1);
    return Option::names_rest;
  }
  for (std::size_t at = 1; at < word.size(); ++at) {
    const auto is_among = [&](std::string_view letters) {
      return letters.find(word[at]) != std::string_view::npos;
    };
    const bool is_last = at + 1 == word.size();
    if (is_among(grammar.valued_letters)) return is_last ? Option::takes_next : Option::whole;
    if (is_among(grammar.attached_letters) || (is_last && is_among(grammar.plain_letters)))
      return Option::whole;
    if (is_among(grammar.naming_letters)) {
      word.remove_prefix(at + 1);
      return is_last ? Option::names_next : Option::names_rest;
    }
    if (!is_among(grammar.plain_letters)) break;
  }
  return Option::unknown;
}

}  // namespace

bool is_interpreter(std::string_view name) {
  return grammar_of(name) != nullptr;
}

std::string script_in(std::span<const std::string> words) {
  const Grammar* grammar = words.empty() ? nullptr : grammar_of(text::last_parts(words[0], 1));
  bool needs_ending = false;
  for (std::size_t index = 1; grammar != nullptr && index < words.size(); ++index) {
    std::string_view word = words[index];
    const auto has_ending = [&](std::string_view ending) { return word.ends_with(ending); };
    // Java reads more words from "@FILE", and the main class may be among those. A shell has options such as
    // "+e".
    if (word.starts_with('@') || word.starts_with('+') ||
        is_listed(grammar->inline_code, word.substr(0, word.find('='))))
      break;
    if (!word.starts_with('-') && !is_listed(grammar->plain, word))
      return !needs_ending || any_word(grammar->endings, has_ending) ? short_name(word) : "";
    const Option option = read_option(*grammar, word);
    if (option == Option::names_rest) return short_name(word);
    if (option == Option::names_next || option == Option::takes_next) {
      if (++index == words.size() || words[index].starts_with('@')) break;
      if (option == Option::names_next) return words[index].starts_with('-') ? "" : short_name(words[index]);
    }
    if (option == Option::unknown && (grammar->endings.empty() || !word.starts_with("--"))) break;
    needs_ending = needs_ending || option == Option::unknown;
  }
  return "";
}

std::string read_script(std::uint32_t pid, std::string_view name) {
  const os::Fd file(is_interpreter(name) ? open(os::proc_path(pid, "cmdline").c_str(), O_RDONLY | O_CLOEXEC)
                                         : -1);
  std::string line;
  std::array<char, 8192> piece{};
  for (ssize_t got = 0;
       file && line.size() < kMostCommandBytes && (got = read(file.get(), piece.data(), piece.size())) > 0;)
    line.append(piece.data(), static_cast<std::size_t>(got));
  constexpr std::size_t kMostWords = 4096;
  std::vector<std::string> words;
  for (std::string_view rest = std::string_view(line).substr(0, line.rfind('\0') + 1);
       !rest.empty() && words.size() < kMostWords;)
    words.emplace_back(text::take_until(rest, '\0'));
  return !words.empty() && grammar_of(text::last_parts(words[0], 1)) == grammar_of(name) ? script_in(words)
                                                                                         : "";
}

}  // namespace pmc::process
