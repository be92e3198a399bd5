// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcctl/table_flags.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "base/text/quantity.h"

namespace pmc::pmcctl {

void TableFlags::declare(cli::Command& command, const std::vector<std::string>& formats) {
  command.choice("--format", formats, "How to print it (text)", format_);
  command.option("--width", "COLUMNS", "Shorten names to fit; 0 never does (the terminal's, or 80)",
                 [this](const std::string& count) { width_ = text::parse_count(count); });
}

std::size_t TableFlags::width() const {
  constexpr std::size_t kNarrowest = 40;
  if (width_) return *width_ == 0 ? SIZE_MAX : std::max(*width_, kNarrowest);
  winsize terminal{};
  const bool known = ioctl(STDOUT_FILENO, TIOCGWINSZ, &terminal) == 0 && terminal.ws_col > 0;
  return known ? std::max<std::size_t>(terminal.ws_col, kNarrowest) : present::kUsualWidth;
}

}  // namespace pmc::pmcctl
