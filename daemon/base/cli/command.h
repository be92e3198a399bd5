// SPDX-License-Identifier: GPL-2.0-or-later
// How a program declares its command line.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/cli/description.h"

namespace pmc::cli {

inline constexpr const char* kDefaultDir = "/var/lib/pmcd";

/// A program or one of its commands. `names` are spelled "-e,--events". Variables that are
/// bound to flags must live until the action has run: let the action own them.
class Command {
 public:
  /// Receives a value. It throws UsageError for a bad one.
  using Setter = std::function<void(const std::string&)>;

  explicit Command(Description& description) : description_(&description) {}

  Command subcommand(const std::string& name, const std::string& summary);

  void flag(const std::string& names, bool& value, const std::string& help);
  /// `set` is called for each use, in order. The result lasts until the next flag is declared.
  Flag& option(const std::string& names, const std::string& placeholder, const std::string& help, Setter set);
  void option(const std::string& names, const std::string& placeholder, const std::string& help,
              std::string& value);
  /// May repeat.
  void option(const std::string& names, const std::string& placeholder, const std::string& help,
              std::vector<std::string>& values);
  /// May repeat, and takes exactly `count` words each time.
  void words(const std::string& names, const std::string& placeholder, int count, const std::string& help,
             std::vector<std::string>& values);
  void choice(const std::string& names, const std::vector<std::string>& choices, const std::string& help,
              std::string& value);
  /// Likewise, with the choices as a placeholder such as "on|off".
  Flag& choice(const std::string& names, const std::string& listed, const std::string& help,
               const Setter& set);
  void argument(const std::string& name, const std::string& help, std::string& value, bool required);
  /// A command to run: everything from the first word that is no flag, or after "--".
  void trailing(const std::string& name, const std::string& help, std::vector<std::string>& values);

  /// The end of its --help.
  void examples(const std::string& lines);
  /// What only the program's manual page says.
  void manual(int section, std::vector<Section> sections);
  /// What it does; the result is the exit status. Failures are thrown as Error.
  void action(std::function<int()> run);

  /// For the action: the flags that the command line held.
  [[nodiscard]] const std::vector<Use>& given() const { return description_->given; }

 private:
  Description* description_;
};

/// Throws UsageError unless `given` is among those of a placeholder such as "on|off".
void check_choice(const std::string& listed, const std::string& given);

/// For a flag that takes a time, or anything else that must not be empty, as an unset variable would make it.
Command::Setter non_empty(std::string& value);

/// All of a main(): lets `define` declare the program, parses, acts, and reports failure in one line.
int run_program(const std::string& name, const std::string& summary, int argc, char** argv,
                const std::function<void(Command&)>& define) noexcept;

/// "0.1.0".
const char* version();

/// Writes a result to standard output. Throws Error if it cannot.
void print(const std::string& result);

/// Writes one line to standard error, after the program's name.
void tell(const std::string& line);

}  // namespace pmc::cli
