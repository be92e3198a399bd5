// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/cli/description.h"
#include "base/model/error.h"
#include "base/text/suggest.h"

namespace pmc::cli {
namespace {

std::string switch_value(const std::string& given) {
  if (given.empty() || given == "1" || given == "true") return "true";
  if (given == "0" || given == "false") return "false";
  throw UsageError("'" + given + "' is neither true nor false", "write 1 or 0");
}

}  // namespace

void read_url_parameters(const Description& command,
                         const std::multimap<std::string, std::string>& parameters) {
  std::map<std::string, const Flag*> flags;
  std::vector<std::string> known;
  for (const Flag& flag : command.flags) {
    for (const std::string& name : flag.names) {
      if (name.starts_with("--") && !flag.takes_path()) flags[known.emplace_back(name.substr(2))] = &flag;
    }
  }
  for (const auto& [name, value] : parameters) {
    if (!flags.contains(name))
      throw UsageError("unknown parameter '" + name + "'", text::suggestion(name, known, command.summary));
    const Flag& flag = *flags.at(name);
    if (value.empty() && flag.words > 0) throw UsageError(name + " is empty", "give a value");
    if (parameters.count(name) > 1 && !flag.adds_up)
      throw UsageError(name + " is given twice", "give it once");
    try {
      flag.set(flag.words == 0 ? switch_value(value) : value);
    } catch (const UsageError& error) {
      throw UsageError(name + ": " + error.what());
    }
  }
}

}  // namespace pmc::cli
