// SPDX-License-Identifier: GPL-2.0-or-later
// The input is pmcd's configuration file. Each value goes on to the parser of its flag.
#include <algorithm>

#include "base/config/file.h"
#include "base/model/error.h"
#include "pmcd/settings.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  pmc::pmcd::Settings settings;
  pmc::cli::Description program;
  pmc::cli::Command command(program);
  pmc::pmcd::add_daemon_flags(command, settings);

  std::vector<pmc::config::Entry> entries;
  try {
    entries = pmc::config::parse(bytes, "fuzz.toml", program.flags);
  } catch (const pmc::Error& error) {
    // Every complaint says where.
    if (!std::string_view(error.what()).starts_with("fuzz.toml:")) __builtin_trap();
  }
  for (const pmc::config::Entry& entry : entries) {
    const auto flag = std::ranges::find(program.flags, entry.use.key, &pmc::cli::Flag::key);
    const auto lines = static_cast<std::size_t>(std::ranges::count(bytes, '\n')) + 1;
    if (flag == program.flags.end() || entry.line < 1 || entry.line > lines) __builtin_trap();
    try {
      // The system's database of groups may ask a server.
      if (entry.use.key != "group") flag->set(entry.use.value);
      pmc::collect::check_options(settings.sampling);
    } catch (const pmc::UsageError&) {
      continue;
    }
  }
  return 0;
}
