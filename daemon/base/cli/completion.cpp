// SPDX-License-Identifier: GPL-2.0-or-later
// Scripts that complete a program's commands, flags, choices and paths.
#include <fmt/format.h>

#include "base/cli/description.h"

namespace pmc::cli {
namespace {

std::string joined_by(const std::vector<std::string>& words, const std::string& between) {
  return fmt::to_string(fmt::join(words, between));
}

std::string bash_offer(const std::string& source) {
  return "mapfile -t COMPREPLY < <(compgen " + source + " -- \"$word\")";
}

std::string bash_values(const Flag& flag) {
  if (!flag.choices.empty()) return bash_offer("-W '" + joined_by(flag.choices, " ") + "'");
  if (!flag.takes_path()) return "COMPREPLY=()";
  return "compopt -o filenames 2>/dev/null; " + bash_offer(flag.placeholder == "DIR" ? "-d" : "-f");
}

/// The body of a `case` branch that completes one command.
std::string bash_command(const Description& command) {
  std::string script = "      case $before in\n";
  std::vector<std::string> words{"--help"};
  for (const Flag& flag : command.flags) {
    words.push_back(flag.names.back());
    for (std::size_t at = 0; at + 1 < flag.names.size(); ++at) {
      if (flag.names[at].starts_with("--")) words.push_back(flag.names[at]);
    }
    if (flag.words == 0) continue;
    script += "        " + joined_by(flag.names, " | ") + ") " + bash_values(flag) + "; return ;;\n";
  }
  for (const Description& inner : command.commands) words.push_back(inner.name);
  return script + "      esac\n      words='" + joined_by(words, " ") + "'\n";
}

/// For the inside of single quotes, in a specification of _arguments or _describe.
std::string zsh_quoted(const std::string& text) {
  std::string quoted;
  for (const char letter : text) {
    if (std::string_view("[]:\\").find(letter) != std::string_view::npos) quoted += '\\';
    quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  }
  return quoted;
}

std::string zsh_values(const Flag& flag) {
  if (!flag.choices.empty()) return "(" + joined_by(flag.choices, " ") + ")";
  return flag.placeholder == "DIR" ? "_files -/" : flag.placeholder == "FILE" ? "_files" : " ";
}

std::string zsh_arguments(const Description& command) {
  std::string script = "_arguments -S '(- *)--help[Print the options, with examples]'";
  for (const Flag& flag : command.flags) {
    for (const std::string& name : flag.names) {
      script += " \\\n      '*" + name + (flag.words == 1 && name.starts_with("--") ? "=" : "") + "[" +
                zsh_quoted(flag.help) + "]";
      for (int word = 0; word < flag.words; ++word) {
        script += ":" + zsh_quoted(flag.placeholder) + ":" + zsh_values(flag);
      }
      script += "'";
    }
  }
  for (const Argument& argument : command.arguments) {
    script += argument.command != nullptr ? " \\\n      '*:::command:_normal'"
                                          : " \\\n      '::" + zsh_quoted(argument.name) +
                                                (argument.name == "FILE" ? ":_files'" : ": '");
  }
  return script;
}

}  // namespace

std::string bash_completion(const Description& program) {
  std::string script = "# bash completion for " + program.name + "\n_pmcsample_" + program.name + R"(() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} words= command= at
  # bash splits --flag=value into three words.
  [[ $before == = ]] && before=${COMP_WORDS[COMP_CWORD - 2]}
  [[ $word == = ]] && word=
  for ((at = 1; at < COMP_CWORD; at++)); do
    [[ ${COMP_WORDS[at]} == -- ]] || continue
    declare -F _command_offset >/dev/null && _command_offset $((at + 1))
    return
  done
  ((COMP_CWORD > 1)) && command=${COMP_WORDS[1]}
  case $command in
)";
  for (const Description& command : program.commands) {
    script += "    " + command.name + ")\n" + bash_command(command);
    if (!command.arguments.empty()) script += "      [[ $word == -* ]] || { compopt -o default; return; }\n";
    script += "      ;;\n";
  }
  script += "    *)\n" + bash_command(program) + "      words+=' --version'\n      ;;\n  esac\n";
  return script + "  " + bash_offer("-W \"$words\"") + "\n}\ncomplete -F _pmcsample_" + program.name + " " +
         program.name + "\n";
}

std::string zsh_completion(const Description& program) {
  const std::string head = "#compdef " + program.name + "\n";
  const std::string own = zsh_arguments(program) + " \\\n      '(- *)--version[Print the release]'";
  if (program.commands.empty()) return head + own + "\n";

  std::string names;
  std::string branches;
  for (const Description& command : program.commands) {
    names += "  '" + command.name + ":" + zsh_quoted(command.summary) + "'\n";
    branches += "  " + command.name + ")\n    " + zsh_arguments(command) + "\n    ;;\n";
  }
  return head + "local -a pmcsample_commands=(\n" + names + ")\nif ((CURRENT == 2)); then\n  " + own +
         " \\\n      '1:command:{_describe command pmcsample_commands}'\n  return\nfi\n" +
         "shift words\n((CURRENT--))\ncase $words[1] in\n" + branches + "esac\n";
}

}  // namespace pmc::cli
