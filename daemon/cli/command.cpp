// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/command.h"

#include <CLI/CLI.hpp>
#include <cerrno>
#include <map>
#include <span>

#include "model/error.h"
#include "os/child.h"
#include "os/file.h"
#include "text/escape.h"
#include "text/suggest.h"

namespace pmc::cli {

struct Command::Program {
  std::function<int()> action;
  std::map<std::string, std::vector<std::string>*> trailing;  ///< By the name of the command that takes it.
};

namespace {

constexpr int kWrongUsage = 2;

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

int parse_and_act(CLI::App& app, const Command::Program& program, std::span<char*> words) {
  // A command to run is kept from CLI11, which would split a word in brackets as if it were a list.
  const auto trailing = program.trailing.find(words.size() > 1 ? words[1] : "");
  const auto is_dashes = [](std::string_view word) { return word == "--"; };
  const auto dashes =
      trailing == program.trailing.end() ? words.end() : std::find_if(words.begin(), words.end(), is_dashes);
  try {
    app.parse(static_cast<int>(dashes - words.begin()), words.data());
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    const std::vector<std::string> unknown = app.remaining(true);
    if (!unknown.empty() && unknown.front() != "--") throw unknown_word(app, unknown.front());
    throw UsageError(error.what(), help_hint(app));
  }
  if (dashes != words.end()) {
    std::vector<std::string>& command = *trailing->second;
    command.insert(command.end(), command.empty() ? dashes + 1 : dashes, words.end());
  }
  if (!program.action) throw UsageError("no command given", help_hint(app));
  return program.action();
}

}  // namespace

Command Command::subcommand(const std::string& name, const std::string& summary) {
  app_->require_subcommand(0, 1);
  return {*app_->add_subcommand(name, summary)->fallthrough(false), *program_};
}

void Command::flag(const std::string& names, bool& value, const std::string& help) {
  app_->add_flag(names, value, help);
}

void Command::option(const std::string& names, const std::string& placeholder, const std::string& help,
                     Setter set) {
  const auto take = [flag = names.substr(names.rfind(',') + 1),
                     set = std::move(set)](const CLI::results_t& all) {
    try {
      for (const std::string& value : all) set(value);
    } catch (const UsageError& error) {
      throw UsageError(flag + ": " + error.what());
    }
    return true;
  };
  app_->add_option(names, take, help)
      ->type_name(placeholder)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

void Command::option(const std::string& names, const std::string& placeholder, const std::string& help,
                     std::string& value) {
  option(names, placeholder, help, [&value](const std::string& given) { value = given; });
}

void Command::option(const std::string& names, const std::string& placeholder, const std::string& help,
                     std::vector<std::string>& values) {
  option(names, placeholder, help, [&values](const std::string& given) { values.push_back(given); });
}

void Command::words(const std::string& names, const std::string& placeholder, int count,
                    const std::string& help, std::vector<std::string>& values) {
  option(names, placeholder, help, values);
  app_->get_option(names.substr(names.rfind(',') + 1))->type_size(count);
}

void Command::choice(const std::string& names, const std::vector<std::string>& choices,
                     const std::string& help, std::string& value) {
  const std::string listed = CLI::detail::join(choices, "|");
  option(names, listed, help, [&value, choices, listed](const std::string& given) {
    if (std::find(choices.begin(), choices.end(), given) == choices.end()) {
      throw UsageError("'" + given + "' is not one of " + listed,
                       text::suggestion(given, choices, "choose one of them"));
    }
    value = given;
  });
}

void Command::argument(const std::string& name, const std::string& help, std::string& value, bool required) {
  app_->add_option(name, value, help)->type_name("")->required(required);
}

void Command::trailing(const std::string& name, const std::string& help, std::vector<std::string>& values) {
  const auto take = [&values](const CLI::results_t& all) {
    values = all;
    return true;
  };
  app_->add_option(name, take, help)
      ->type_name("")
      ->expected(1, CLI::detail::expected_max_vector_size)
      ->allow_extra_args();
  app_->positionals_at_end();
  program_->trailing[app_->get_name()] = &values;
}

void Command::examples(const std::string& lines) {
  app_->footer("Examples:\n" + lines);
}

void Command::action(std::function<int()> run) {
  app_->callback([program = program_, run = std::move(run)] { program->action = run; });
}

int run_program(const std::string& name, const std::string& summary, int argc, char** argv,
                const std::function<void(Command&)>& define) noexcept {
  try {
    CLI::App app(summary, name);
    app.set_version_flag("--version", name + " " PMCSAMPLE_VERSION);
    Command::Program program;
    Command command(app, program);
    define(command);
    return parse_and_act(app, program, {argv, static_cast<std::size_t>(argc)});
  } catch (const UsageError& error) {
    tell(error.what());
    return kWrongUsage;
  } catch (const os::ExecError& error) {
    tell(error.what());
    return error.status;
  } catch (const std::exception& error) {
    tell(error.what());
    return EXIT_FAILURE;
  }
}

void print(const std::string& result) {
  if (!os::write_all(STDOUT_FILENO, result)) {
    throw Error("cannot write the result: " + os::error_text(errno), "check where standard output goes");
  }
}

void tell(const std::string& line) {
  os::write_all(STDERR_FILENO, program_invocation_short_name + (": " + text::printable(line)) + "\n");
}

}  // namespace pmc::cli
