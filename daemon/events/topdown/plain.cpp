// SPDX-License-Identifier: GPL-2.0-or-later
// What can be said without counting slots. Whatever is not measured is bounded, so the shares are wide.
#include "events/topdown/family.h"

namespace pmc::events::topdown {
namespace {

Family make_plain_family() {
  const Expression cycles = rate("cycles");
  const Expression bad = min(1, rate("mispredict-cycles") * rate("branch-misses") / cycles);
  // Either kind of stall may include the cycles after a misprediction, and Intel's back end those of the
  // front.
  const Expression frontend = min(1 - bad, max(0, rate("frontend-stall") / cycles - rate("overlap") * bad));
  const Expression backend =
      min(1 - bad - frontend, max(0, rate("backend-stall") / cycles - rate("overlap") * (bad + frontend)));
  return {"plain",
          "plain events",
          {},
          {.retiring = 1 - bad - frontend - backend,
           .frontend = frontend,
           .bad_speculation = bad,
           .backend = backend,
           .memory = min(backend, rate("miss-cycles") * rate("dcache-miss") / cycles)},
          {{"mispredict-cycles", 8, 25},
           {"miss-cycles", 1, 400},
           {"overlap", 0, 1},
           {"frontend-stall", 0, 1},
           {"backend-stall", 0, 1},
           {"branch-misses", 0, 1},
           {"dcache-miss", 0, 1}}};
}

}  // namespace

const Family& plain_family() {
  static const Family kPlain = make_plain_family();
  return kPlain;
}

}  // namespace pmc::events::topdown
