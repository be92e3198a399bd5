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
#include "collect/sampler/flood_filter.h"
#include "collect/stacks/shared_slices.h"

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

/// Its bounds hold for the records that wait and for the batch that was last taken, together.
class Backlog {
 public:
  /// Samples get `most_bytes`, and from a quarter of that their copied stacks share what they can, and near
  /// its end those are dropped. Side-band records get half as much again, so that neither kind pushes the
  /// other out.
  explicit Backlog(std::size_t most_bytes) : most_bytes_(most_bytes) {}

  /// Never waits. What it drops, it accounts for with records.
  void push(Batch batch);
  /// The same for a part of the next batch, which it takes out of `records`. It wakes nobody.
  void push_part(std::vector<Record>& records);
  /// Whether it has no room for samples.
  [[nodiscard]] bool congested() const;

  /// Waits for a push, and takes all that there is. The caller is done with the batch that it took before.
  Batch take();

 private:
  struct Bytes {
    std::size_t waiting = 0;
    std::size_t taken = 0;

    /// A quarter is kept from those that wait, so that there is room when they have just been taken.
    [[nodiscard]] bool reach(std::size_t most) const {
      return waiting + taken >= most || waiting >= most / 4 * 3;
    }
  };
  void admit(std::vector<Record>& records);
  bool admit_sample(Sample& sample, bool bounded);
  bool admit_sideband(const Record& record);

  std::size_t most_bytes_;
  Nanos next_take_ = 0;  ///< For the thread that takes.
  mutable std::mutex mutex_;
  std::condition_variable pushed_;
  bool fresh_ = false;
  Batch waiting_;
  Bytes samples_;
  Bytes sideband_;
  std::map<std::uint16_t, Loss> losses_;  ///< By event.
  FloodFilter floods_;
  SharedSlices slices_;  ///< Among the samples that wait.
};

}  // namespace pmc::collect
