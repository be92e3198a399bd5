// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/waits/schedstat.h"

#include <fmt/core.h>

#include "base/os/file.h"
#include "base/os/process_tree.h"
#include "base/text/fields.h"

namespace pmc::waits {

std::optional<Schedstat> read_schedstat(std::uint32_t pid, std::uint32_t tid) {
  const std::string line = os::read_line(os::proc_path(pid, fmt::format("task/{}/schedstat", tid)));
  std::string_view rest = line;
  const auto ran = text::as_number<Nanos>(text::take_until(rest, ' '));
  const auto run_delay = text::as_number<Nanos>(text::take_until(rest, ' '));
  const std::uint64_t turns = text::number_in(rest);
  // A kernel that keeps no such figures gives zeros.
  return ran && run_delay && turns > 0 ? std::optional(Schedstat{*ran, *run_delay, turns}) : std::nullopt;
}

}  // namespace pmc::waits
