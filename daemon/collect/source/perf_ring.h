// SPDX-License-Identifier: GPL-2.0-or-later
// The rings that perf events write to.
#pragma once

#include <linux/perf_event.h>

#include <functional>
#include <map>
#include <vector>

#include "base/byte_cursor.h"
#include "base/os/fd.h"
#include "base/os/poller.h"
#include "base/os/shared_map.h"
#include "collect/source/ring_turns.h"

namespace pmc::source {

/// Receives one record's header, and the bytes after it.
using PerfVisitor = std::function<void(const perf_event_header&, ByteSpan)>;

/// Visits the records between two positions of a ring whose size is a power of two. `scratch`
/// joins the one that wraps around.
void visit_perf_records(ByteSpan ring, std::uint64_t tail, std::uint64_t head,
                        std::vector<std::byte>& scratch, const PerfVisitor& visit);

/// Puts an event's records on the monotonic clock, which all events of a ring must share.
void use_monotonic_clock(perf_event_attr& attributes);

/// A ring for each CPU. Each belongs to an idle event on our own process, so it outlives the
/// threads and the CPUs whose events write to it.
class PerfRings {
 public:
  /// `bytes` is a power of two. An eager ring wakes its reader for every record.
  PerfRings(std::size_t bytes, bool eager) : bytes_(bytes), eager_(eager) {}

  /// Makes these CPUs' rings before any event is connected: all of one size, the largest that this
  /// process may lock in memory. Throws Error.
  void reserve(const std::vector<unsigned>& cpus);
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  /// Directs an event on `cpu` to that CPU's ring, which is made at first need. Throws Error.
  void connect(int event, unsigned cpu);
  void wake(os::Poller& poller);
  using Visitor = std::function<void(unsigned cpu, const perf_event_header&, ByteSpan)>;
  /// Returns the CPUs whose rings had no room left for `spare` bytes. With `turns`, it may leave some rings.
  std::vector<unsigned> drain(const Visitor& visit, std::size_t spare = 0, RingTurns* turns = nullptr);
  /// The kernel tells of a ring's loss only before its next record. This runs on the CPU to make one.
  void flush_loss(unsigned cpu);

 private:
  struct Ring {
    os::Fd owner;
    os::SharedMap map;
  };

  /// False if its memory cannot be had.
  bool add_ring(unsigned cpu);
  void halve();

  std::size_t bytes_;
  bool eager_;
  int map_error_ = 0;
  os::Poller* poller_ = nullptr;
  std::map<unsigned, Ring> rings_;
  std::vector<std::byte> scratch_;
};

}  // namespace pmc::source
