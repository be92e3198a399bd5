// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcctl/base_flags.h"

namespace pmc::pmcctl {

void BaseFlags::declare(cli::Command& command) {
  command.option("--base-dir", "DIR", "The store to compare with (the same one)", base_.dirs);
  command.option("--base-since", "TIME", "Where the base starts", non_empty(base_.since));
  command.option("--base-until", "TIME", "Where it ends (in the same store: at --since)",
                 non_empty(base_.until));
  command.option("--base-run", "N|last", "The run to compare with; or several, as in 1-5",
                 non_empty(base_.run));
}

bool BaseFlags::given() const {
  return !base_.dirs.empty() || !base_.since.empty() || !base_.until.empty() || !base_.run.empty();
}

std::pair<query::Selection, query::Selection> BaseFlags::sides(query::Selection now) const {
  query::Selection base = base_;
  base.filter = now.filter;
  base.debug_dirs = now.debug_dirs;
  if (!base.dirs.empty() && base.dirs != now.dirs) return {base, now};
  base.dirs = now.dirs;
  if (base.run.empty() && base.until.empty()) base.until = now.since;
  if (now.run.empty() && now.since.empty() && now.until.empty()) now.since = base.until;
  if (!base.run.empty() && now.run.empty() && now.since.empty() && now.until.empty()) now.run = "last";
  if (base_.dirs.empty() && base.since.empty() && base.until.empty() && base.run.empty()) {
    throw UsageError("there is nothing to compare with",
                     "give --base-dir, --base-run, --base-since or --since");
  }
  return {base, now};
}

}  // namespace pmc::pmcctl
