// SPDX-License-Identifier: GPL-2.0-or-later
#include <sstream>

#include "base/cli/command.h"

namespace pmc::cli {
namespace {

/// Text that roff prints as it is, so that flags and quotes can be copied from the page.
std::string roff(const std::string& text) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '.' && (escaped.empty() || escaped.back() == '\n')) escaped += "\\&";
    switch (letter) {
      case '\\':
        escaped += "\\e";
        break;
      case '-':
        escaped += "\\-";
        break;
      case '\'':
        escaped += "\\(aq";
        break;
      default:
        escaped += letter;
    }
  }
  return escaped;
}

std::string roff_paragraphs(const std::string& text) {
  std::string page = ".PP\n";
  bool verbatim = false;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (verbatim != line.starts_with(' ')) page += verbatim ? ".EE\n" : ".EX\n";
    verbatim = line.starts_with(' ');
    page += line.empty() ? ".PP\n" : roff(line) + "\n";
  }
  return page + (verbatim ? ".EE\n" : "");
}

std::string roff_usage(const std::string& name, const Description& command) {
  std::string line = "\\fB" + name + "\\fR" + (command.commands.empty() ? "" : " \\fICOMMAND\\fR");
  line += " [\\fIOPTION\\fR]...";
  for (const Argument& argument : command.arguments) {
    const std::string word = "\\fI" + roff(argument.name) + "\\fR";
    line += argument.command != nullptr ? " [\\-\\- " + word + "...]"
            : argument.required         ? " " + word
                                        : " [" + word + "]";
  }
  return line + "\n";
}

std::string roff_flags(const Description& command) {
  std::string page;
  for (const Argument& argument : command.arguments) {
    page += ".TP\n\\fI" + roff(argument.name) + "\\fR\n" + roff(argument.help) + "\n";
  }
  for (const Flag& flag : command.flags) {
    std::string names;
    for (const std::string& name : flag.names)
      names += (names.empty() ? "\\fB" : ", \\fB") + roff(name) + "\\fR";
    if (flag.words > 0) names += " \\fI" + roff(flag.placeholder) + "\\fR";
    page += ".TP\n" + names + "\n" + roff(flag.help) + "\n";
  }
  return page;
}

}  // namespace

std::string manual_page(const Description& program) {
  std::string title = program.name;
  for (char& letter : title) letter = static_cast<char>(std::toupper(letter));
  std::string page = ".TH " + title + " " + std::to_string(program.manual_section) + R"( "" "pmcsample )" +
                     version() + "\" \"pmcsample\"\n.nh\n.ad l\n";
  page += ".SH NAME\n" + program.name + " \\- " + roff(program.summary) + "\n";
  page += ".SH SYNOPSIS\n" + roff_usage(program.name, program);

  // The first section is the description, and comes before the lists.
  std::string after;
  for (const Section& section : program.sections) {
    (&section == &program.sections.front() ? page : after) +=
        ".SH " + section.title + "\n" + roff_paragraphs(section.text);
  }
  page += ".SH OPTIONS\n.TP\n\\fB\\-h\\fR, \\fB\\-\\-help\\fR\nPrint the options, with examples\n";
  page += ".TP\n\\fB\\-\\-version\\fR\nPrint the release\n" + roff_flags(program);
  if (!program.commands.empty()) page += ".SH COMMANDS\n";
  for (const Description& command : program.commands) {
    page += ".SS " + command.name + "\n" + roff_usage(program.name + " " + command.name, command);
    page += roff_paragraphs(command.summary + ".") + roff_flags(command) + roff_paragraphs(command.examples);
  }
  return page + ".SH EXAMPLES\n" + roff_paragraphs(program.examples) + after;
}

}  // namespace pmc::cli
