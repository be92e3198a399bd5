// SPDX-License-Identifier: GPL-2.0-or-later
// Keeps a process that maps or renames too fast from taking the counting thread's time and memory.
#pragma once

#include <unordered_map>
#include <vector>

#include "base/model/record.h"
#include "collect/process/quota.h"

namespace pmc::collect {

/// What is over a process's quota is summed up: its mappings by the addresses that they covered, and its
/// renames by each thread's last. Forks, exits and execs always pass.
class FloodFilter {
 public:
  static constexpr Nanos kPeriod = 250 * kMillisecond;
  static constexpr std::size_t kBytesEachPeriod = 1536U << 10U;
  static constexpr std::size_t kBytesForEachProcess = 8U << 10U;

  explicit FloodFilter(process::UserOf user_of = os::user_of)
      : quota_(kBytesEachPeriod, kBytesForEachProcess, std::move(user_of)) {}

  /// Whether a side-band record that takes `bytes` of memory passes.
  bool admit(const Record& record, std::size_t bytes);
  /// Drops a side-band record for which there is no room, whoever made it.
  void lose(const Record& record);
  /// Appends what stands for the records that did not pass. Quotas are renewed only here, so a reader that
  /// has stalled is left no more than one period's records of any process.
  void flush(Nanos now, std::vector<Record>& records);

 private:
  struct Span {
    DroppedMappings dropped;
    bool gapless = true;  ///< Every address in it was mapped.
  };
  void sum_up(const Mapping& mapping);
  void sum_up(const Rename& rename);
  void count_drop(Nanos time);

  process::Quota quota_;
  Nanos renewed_ = 0;
  std::unordered_map<std::uint32_t, std::vector<Span>> spans_;  ///< By pid.
  std::unordered_map<std::uint32_t, Rename> renames_;           ///< By tid.
  std::optional<SidebandLoss> loss_;
  SidebandDrops drops_;
};

}  // namespace pmc::collect
