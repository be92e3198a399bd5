// SPDX-License-Identifier: GPL-2.0-or-later
// A program's flags and commands as data. The parser, the manual page, shell completion and the
// configuration file all read this one list.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace pmc::cli {

struct Flag {
  std::vector<std::string> names;  ///< As typed: "-e", "--events". The last is a long one.
  std::string placeholder;         ///< "DIR" and "FILE" mean paths.
  std::string help;
  std::vector<std::string> choices;
  int words = 1;         ///< How many follow it. With 0 it is a switch, which is set to "true" or "false".
  bool adds_up = false;  ///< It is known that a second use adds to the first.
  std::function<void(const std::string&)> set;

  /// "events".
  [[nodiscard]] std::string key() const { return names.back().substr(2); }
  [[nodiscard]] bool takes_path() const { return placeholder == "DIR" || placeholder == "FILE"; }
};

struct Argument {
  std::string name;
  std::string help;
  bool required = false;
  std::string* value = nullptr;                 ///< Either this,
  std::vector<std::string>* command = nullptr;  ///< or this for a command to run.
};

/// One use of a flag.
struct Use {
  std::string key;
  std::string value;
  bool operator==(const Use&) const = default;
};

/// A part of the manual page. Blank lines part its paragraphs, and indented ones are kept as they are.
struct Section {
  std::string title;
  std::string text;
};

struct Description {
  std::string name;
  std::string summary;
  std::string examples;
  std::vector<Flag> flags;
  std::vector<Argument> arguments;
  std::list<Description> commands;
  int manual_section = 1;
  std::vector<Section> sections;
  std::function<int()> action;
  std::vector<Use> given;  ///< What the command line held, once it is parsed.
};

/// Sets the flags and arguments, and returns the command that was named, or else the program.
/// Returns null if it has answered --help or --version. Throws UsageError.
const Description* parse(Description& program, std::span<char*> words);

/// A URL's parameters are the command's long flags without their dashes, but for those that take a path.
/// The command's summary is the remedy for an unknown name. Throws UsageError.
void read_url_parameters(const Description& command,
                         const std::multimap<std::string, std::string>& parameters);

/// The program's manual page, in roff with the man macros.
std::string manual_page(const Description& program);

std::string bash_completion(const Description& program);
std::string zsh_completion(const Description& program);

}  // namespace pmc::cli
