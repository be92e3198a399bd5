// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/cli/command.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>

#include "base/model/error.h"
#include "base/os/child.h"
#include "base/os/file.h"
#include "base/os/stall.h"
#include "base/text/escape.h"
#include "base/text/fields.h"
#include "base/text/suggest.h"

namespace pmc::cli {
namespace {

constexpr int kWrongUsage = 2;

std::vector<std::string> split_at(char between, std::string_view names) {
  std::vector<std::string> parts;
  while (!names.empty()) parts.emplace_back(text::take_until(names, between));
  return parts;
}

/// Of a placeholder such as "N|last", the words that stand for themselves.
std::vector<std::string> choices_in(const std::string& placeholder) {
  std::vector<std::string> words = split_at('|', placeholder);
  std::erase_if(words, [](const std::string& word) { return std::islower(word[0]) == 0; });
  return words;
}

int parse_and_act(Description& program, std::span<char*> words) {
  bool manual = false;
  std::string shell;
  Command command(program);
  command.flag("--man-page", manual, "Print the manual page, as roff");
  command.choice("--completion", {"bash", "zsh"}, "Print a completion script for that shell", shell);

  const Description* chosen = parse(program, words);
  if (chosen == nullptr) return EXIT_SUCCESS;
  if (manual || !shell.empty()) {
    print(manual           ? manual_page(program)
          : shell == "zsh" ? zsh_completion(program)
                           : bash_completion(program));
    return EXIT_SUCCESS;
  }
  if (!chosen->action) throw UsageError("no command given", "see " + program.name + " --help");
  return chosen->action();
}

}  // namespace

Command Command::subcommand(const std::string& name, const std::string& summary) {
  return Command(description_->commands.emplace_back(Description{.name = name, .summary = summary}));
}

void Command::flag(const std::string& names, bool& value, const std::string& help) {
  option(names, "", help, [&value](const std::string& given) { value = given == "true"; }).words = 0;
}

Flag& Command::option(const std::string& names, const std::string& placeholder, const std::string& help,
                      Setter set) {
  return description_->flags.emplace_back(Flag{.names = split_at(',', names),
                                               .placeholder = placeholder,
                                               .help = help,
                                               .choices = choices_in(placeholder),
                                               .adds_up = placeholder == "LIST",
                                               .set = std::move(set)});
}

void Command::option(const std::string& names, const std::string& placeholder, const std::string& help,
                     std::string& value) {
  option(names, placeholder, help, [&value](const std::string& given) { value = given; });
}

void Command::option(const std::string& names, const std::string& placeholder, const std::string& help,
                     std::vector<std::string>& values) {
  option(names, placeholder, help, [&values](const std::string& given) { values.push_back(given); }).adds_up =
      true;
}

void Command::words(const std::string& names, const std::string& placeholder, int count,
                    const std::string& help, std::vector<std::string>& values) {
  option(names, placeholder, help, values);
  description_->flags.back().words = count;
}

void Command::choice(const std::string& names, const std::vector<std::string>& choices,
                     const std::string& help, std::string& value) {
  const std::string listed = fmt::to_string(fmt::join(choices, "|"));
  choice(names, listed, help, [&value](const std::string& given) { value = given; });
}

Flag& Command::choice(const std::string& names, const std::string& listed, const std::string& help,
                      const Setter& set) {
  return option(names, listed, help, [set, listed](const std::string& given) {
    check_choice(listed, given);
    set(given);
  });
}

void check_choice(const std::string& listed, const std::string& given) {
  const std::vector<std::string> choices = split_at('|', listed);
  if (std::ranges::count(choices, given) > 0) return;
  throw UsageError("'" + given + "' is not one of " + listed,
                   text::suggestion(given, choices, "choose one of them"));
}

void Command::argument(const std::string& name, const std::string& help, std::string& value, bool required) {
  description_->arguments.push_back({.name = name, .help = help, .required = required, .value = &value});
}

void Command::trailing(const std::string& name, const std::string& help, std::vector<std::string>& values) {
  description_->arguments.push_back({.name = name, .help = help, .command = &values});
}

void Command::examples(const std::string& lines) {
  description_->examples = lines;
}

void Command::manual(int section, std::vector<Section> sections) {
  description_->manual_section = section;
  description_->sections = std::move(sections);
}

void Command::action(std::function<int()> run) {
  description_->action = std::move(run);
}

Command::Setter non_empty(std::string& value) {
  return [&value](const std::string& given) {
    if (given.find_first_not_of(' ') == std::string::npos) throw UsageError("it is empty", "give a value");
    value = given;
  };
}

int run_program(const std::string& name, const std::string& summary, int argc, char** argv,
                const std::function<void(Command&)>& define) noexcept {
  os::reserve_standard_descriptors();
  try {
    Description program{.name = name, .summary = summary};
    Command command(program);
    define(command);
    return parse_and_act(program, {argv, static_cast<std::size_t>(argc)});
  } catch (const UsageError& error) {
    tell(error.what());
    return kWrongUsage;
  } catch (const os::ExecError& error) {
    tell(error.what());
    return error.status;
  } catch (const std::bad_alloc&) {
    tell(
        "out of memory; ask for less, as with --since, a filter or a tree's --depth, or raise the limit of "
        "ulimit -v or of the cgroup");
    return EXIT_FAILURE;
  } catch (const std::exception& error) {
    tell(error.what());
    return EXIT_FAILURE;
  }
}

const char* version() {
  return PMCSAMPLE_VERSION;
}

void print(const std::string& result) {
  if (!os::write_to_reader(STDOUT_FILENO, result)) {
    throw Error("cannot write the result: " + os::error_text(errno), "check where standard output goes");
  }
}

void tell(const std::string& line) {
  os::write_to_reader(STDERR_FILENO, program_invocation_short_name + (": " + text::printable(line)) + "\n");
}

}  // namespace pmc::cli
