// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/source/perf_ring.h"

#include <sys/ioctl.h>
#include <sys/prctl.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <ctime>

#include "base/model/error.h"
#include "base/os/file.h"
#include "base/os/perf_event.h"
#include "events/affinity.h"

namespace pmc::source {

void visit_perf_records(ByteSpan ring, std::uint64_t tail, std::uint64_t head,
                        std::vector<std::byte>& scratch, const PerfVisitor& visit) {
  constexpr std::uint64_t kReadAhead = 512;  // Another CPU wrote the records, so none is in our cache.
  while (head - tail >= sizeof(perf_event_header)) {
    const ByteSpan rest = ring.subspan(tail & (ring.size() - 1));
    __builtin_prefetch(&ring[(tail + kReadAhead) & (ring.size() - 1)]);
    const auto header = ByteCursor(rest).take<perf_event_header>();
    if (header.size < sizeof header || header.size > head - tail || header.size > ring.size()) return;
    ByteSpan record = rest.first(std::min<std::size_t>(header.size, rest.size()));
    if (record.size() < header.size) {
      const ByteSpan wrapped = ring.first(header.size - record.size());
      scratch.assign(record.begin(), record.end());
      scratch.insert(scratch.end(), wrapped.begin(), wrapped.end());
      record = scratch;
    }
    visit(header, record.subspan(sizeof header));
    tail += header.size;
  }
}

void use_monotonic_clock(perf_event_attr& attributes) {
  attributes.use_clockid = 1;
  attributes.clockid = CLOCK_MONOTONIC;
}

bool PerfRings::add_ring(unsigned cpu) {
  if (rings_.contains(cpu)) return true;
  perf_event_attr attributes = os::dummy_attributes();
  use_monotonic_clock(attributes);
  attributes.disabled = 1;
  attributes.watermark = 1;
  attributes.wakeup_watermark = eager_ ? 1 : static_cast<std::uint32_t>(bytes_ / 4);
  os::Fd owner = os::open_perf_event(attributes, getpid(), static_cast<int>(cpu));
  if (!owner) throw Error(os::explain_perf_error(errno, false));
  os::SharedMap map(owner.get(), static_cast<std::size_t>(getpagesize()) + bytes_, 0);
  if (!map) {
    map_error_ = errno;
    return false;
  }
  if (poller_ != nullptr) poller_->watch(owner.get());
  rings_.emplace(cpu, Ring{std::move(owner), std::move(map)});
  return true;
}

void PerfRings::halve() {
  bytes_ /= 2;
  if (bytes_ >= 4 * static_cast<std::size_t>(getpagesize())) return;
  throw Error("cannot map a ring for samples: " + os::error_text(map_error_),
              "end your other profilers, or raise ulimit -l or kernel.perf_event_mlock_kb");
}

// What may be locked depends on a capability in the first user namespace, on two limits, and on
// this user's other profilers. Only trying tells.
void PerfRings::reserve(const std::vector<unsigned>& cpus) {
  while (!std::ranges::all_of(cpus, [this](unsigned cpu) { return add_ring(cpu); })) {
    rings_.clear();
    halve();
  }
}

void PerfRings::connect(int event, unsigned cpu) {
  while (!add_ring(cpu)) halve();
  if (ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, rings_.at(cpu).owner.get()) != 0) {
    throw Error("cannot connect an event to its ring: " + os::error_text(errno), "please report this");
  }
}

void PerfRings::wake(os::Poller& poller) {
  poller_ = &poller;
  for (const auto& [cpu, ring] : rings_) poller.watch(ring.owner.get());
}

std::vector<unsigned> PerfRings::drain(const Visitor& visit, std::size_t spare, RingTurns* turns) {
  std::vector<unsigned> full;
  const auto drain_ring = [&](unsigned cpu, const Ring& ring) -> std::uint64_t {
    std::byte* start = ring.map.data();
    auto* page = reinterpret_cast<perf_event_mmap_page*>(start);
    // Acquiring the head shows us the records before it; releasing the tail hands their space back.
    const std::uint64_t head = std::atomic_ref(page->data_head).load(std::memory_order_acquire);
    const std::uint64_t tail = page->data_tail;
    if (head == tail) return 0;
    visit_perf_records({start + page->data_offset, page->data_size}, tail, head, scratch_,
                       [&](const perf_event_header& header, ByteSpan body) { visit(cpu, header, body); });
    std::atomic_ref(page->data_tail).store(head, std::memory_order_release);
    // It may have filled up while it was being read.
    if (spare > 0 && std::atomic_ref(page->data_head).load() - tail + spare > page->data_size)
      full.push_back(cpu);
    return head - tail;
  };
  if (turns == nullptr || rings_.empty()) {
    for (const auto& [cpu, ring] : rings_) drain_ring(cpu, ring);
    return full;
  }
  turns->take(rings_.rbegin()->first + 1, [&](std::size_t cpu) {
    const auto found = rings_.find(static_cast<unsigned>(cpu));
    return found != rings_.end() ? drain_ring(found->first, found->second) : 0;
  });
  return full;
}

void PerfRings::flush_loss(unsigned cpu) {
  perf_event_attr attributes = os::dummy_attributes();
  use_monotonic_clock(attributes);
  attributes.comm = 1;
  const os::Fd renames = os::open_perf_event(attributes, 0, static_cast<int>(cpu));
  if (!renames || ioctl(renames.get(), PERF_EVENT_IOC_SET_OUTPUT, rings_.at(cpu).owner.get()) != 0) return;
  const events::ScopedAffinity pinned({cpu});
  if (!pinned.applied()) return;
  std::array<char, 16> name{};
  if (prctl(PR_GET_NAME, name.data()) == 0) prctl(PR_SET_NAME, name.data());
}

}  // namespace pmc::source
