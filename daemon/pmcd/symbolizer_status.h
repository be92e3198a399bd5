// SPDX-License-Identifier: GPL-2.0-or-later
// What the daemon tells of its symbolizer processes.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "base/control.h"
#include "code/worker/client.h"

namespace pmc::pmcd {

/// It also keeps the pool, and so the memory of fatal inputs, from one run of the sampler to the next.
class SymbolizerStatus {
 public:
  /// Starts a worker, to log at once what is wrong with it.
  void check();

  /// Which programs run is only for those who may read the profiles.
  [[nodiscard]] nlohmann::ordered_json json(control::Access access) const;

 private:
  code::WorkerClient workers_;
};

}  // namespace pmc::pmcd
