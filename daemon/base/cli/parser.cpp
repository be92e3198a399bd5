// SPDX-License-Identifier: GPL-2.0-or-later
// Reads a command line with CLI11, which is slow to compile and so stays in this file.
#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "base/cli/command.h"
#include "base/model/error.h"
#include "base/text/suggest.h"

namespace pmc::cli {
namespace {

void declare_flag(CLI::App& app, const Flag& flag, std::vector<Use>& given) {
  const auto use = [&flag, &given](const std::string& value) {
    try {
      flag.set(value);
    } catch (const UsageError& error) {
      throw UsageError(flag.names.back() + ": " + error.what());
    }
    given.push_back({flag.key(), value});
  };
  const std::string names = fmt::to_string(fmt::join(flag.names, ","));
  if (flag.words == 0) {
    app.add_flag_function(
        names, [use](std::int64_t count) { use(count > 0 ? "true" : "false"); }, flag.help);
    return;
  }
  const auto take = [use](const CLI::results_t& all) {
    for (const std::string& value : all) use(value);
    return true;
  };
  app.add_option(names, take, flag.help)
      ->type_name(flag.placeholder)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->type_size(flag.words);
}

void declare_argument(CLI::App& app, const Argument& argument) {
  const auto take = [&argument](const CLI::results_t& all) {
    if (argument.command != nullptr) *argument.command = all;
    if (argument.value != nullptr) *argument.value = all.back();
    return true;
  };
  CLI::Option* option = app.add_option(argument.name, take, argument.help);
  option->type_name("")->required(argument.required);
  if (argument.command == nullptr) return;
  option->expected(1, -1)->allow_extra_args();
  app.positionals_at_end();
}

/// Declaring flags is slow, so a command that no word names gets none.
void declare(CLI::App& app, Description& command, std::span<char*> words) {
  for (const Flag& flag : command.flags) declare_flag(app, flag, command.given);
  for (const Argument& argument : command.arguments) declare_argument(app, argument);
  app.footer(command.examples.empty() ? "" : "Examples:\n" + command.examples);
  for (Description& inner : command.commands) {
    app.require_subcommand(0, 1);
    CLI::App& subcommand = *app.add_subcommand(inner.name, inner.summary)->fallthrough(false);
    if (std::find(words.begin(), words.end(), inner.name) != words.end()) declare(subcommand, inner, words);
  }
}

CLI::App& innermost(CLI::App& app) {
  const auto chosen = app.get_subcommands();
  return chosen.empty() ? app : *chosen.front();
}

std::string help_hint(CLI::App& app) {
  const CLI::App& command = innermost(app);
  return "see " + app.get_name() + (&command == &app ? "" : " " + command.get_name()) + " --help";
}

/// The complaint about a word that no flag or command took.
UsageError unknown_word(CLI::App& app, const std::string& word) {
  CLI::App& command = innermost(app);
  std::vector<std::string> known;
  if (word.starts_with('-')) {
    for (const CLI::Option* option : command.get_options()) {
      for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
    }
    const std::string flag = word.substr(0, word.find('='));
    return {"unknown option " + flag, text::suggestion(flag, known, help_hint(app))};
  }
  for (const CLI::App* other : command.get_subcommands({})) known.push_back(other->get_name());
  return {(known.empty() ? "unexpected argument '" : "unknown command '") + word + "'",
          text::suggestion(word, known, help_hint(app))};
}

const Description& command_named(const Description& program, const std::string& name) {
  for (const Description& command : program.commands) {
    if (command.name == name) return command;
  }
  return program;
}

/// Where the words of a command to run belong, if it takes one.
std::vector<std::string>* trailing_of(const Description& command) {
  return command.arguments.empty() ? nullptr : command.arguments.back().command;
}

}  // namespace

const Description* parse(Description& program, std::span<char*> words) {
  CLI::App app(program.summary, program.name);
  app.set_version_flag("--version", program.name + " " + version());
  declare(app, program, words);

  // A command to run is kept from CLI11, which would split a word in brackets as if it were a list.
  std::vector<std::string>* trailing = trailing_of(command_named(program, words.size() > 1 ? words[1] : ""));
  const auto is_dashes = [](std::string_view word) { return word == "--"; };
  const auto dashes = trailing == nullptr ? words.end() : std::find_if(words.begin(), words.end(), is_dashes);
  try {
    app.parse(static_cast<int>(dashes - words.begin()), words.data());
  } catch (const CLI::Success& request) {
    app.exit(request);
    return nullptr;
  } catch (const CLI::ParseError& error) {
    const std::vector<std::string> unknown = app.remaining(true);
    if (!unknown.empty() && unknown.front() != "--") throw unknown_word(app, unknown.front());
    throw UsageError(error.what(), help_hint(app));
  }
  if (dashes != words.end()) {
    trailing->insert(trailing->end(), trailing->empty() ? dashes + 1 : dashes, words.end());
  }
  return &command_named(program, innermost(app).get_name());
}

}  // namespace pmc::cli
