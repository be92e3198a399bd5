// SPDX-License-Identifier: GPL-2.0-or-later
// What the draining thread has handed over and the counting thread has yet to take.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "base/model/record.h"
#include "base/model/window.h"

namespace pmc::collect {

/// Something that the sampler itself did, to be put in its place among the records.
struct SamplerAction {
  enum class Kind { rotate, mark, cut, stop };
  Kind kind = Kind::cut;
  Nanos time = 0;
  WallTime wall = 0;  ///< The same moment.
  std::uint32_t group = 0;
  std::vector<CpuTime> cpu_times;
  std::optional<Marker> marker;
  std::uint64_t markers_dropped = 0;
};

struct Batch {
  std::vector<Record> records;
  std::vector<SamplerAction> actions;  ///< In time order.
  Nanos complete = 0;                  ///< No record that is older than this is still in a ring.
};

class Backlog {
 public:
  /// Near `most_bytes` copied stacks are dropped, beyond it samples, and beyond twice that all else.
  explicit Backlog(std::size_t most_bytes) : most_bytes_(most_bytes) {}

  /// Never waits. What it drops, it accounts for with Loss and SidebandLoss records.
  void push(Batch batch);
  [[nodiscard]] bool congested() const;

  /// Waits for a push, and takes all that there is.
  Batch take();

 private:
  void admit(Record& record);

  std::size_t most_bytes_;
  mutable std::mutex mutex_;
  std::condition_variable pushed_;
  bool fresh_ = false;
  Batch waiting_;
  std::size_t bytes_ = 0;
  std::map<std::uint16_t, Loss> losses_;  ///< By event.
  std::optional<SidebandLoss> sideband_loss_;
};

}  // namespace pmc::collect
