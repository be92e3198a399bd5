// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/source/sideband.h"

#include <linux/netlink.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <climits>

#include "base/model/error.h"
#include "base/os/clock.h"
#include "base/os/cpus.h"
#include "base/os/perf_event.h"
#include "collect/source/perf_decode.h"

namespace pmc::source {
namespace {

constexpr std::size_t kSidebandRingBytes = 256U << 10U;
constexpr std::size_t kLongestSidebandRecord = PATH_MAX + 128;
/// A suspend takes CPUs offline without an announcement, and containers hear none at all.
constexpr Nanos kCpuCheckInterval = kSecond;

os::Fd listen_to_kernel_announcements() {
  os::Fd news(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_KOBJECT_UEVENT));
  const sockaddr_nl address{.nl_family = AF_NETLINK, .nl_groups = 1};
  if (news && bind(news.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    news.reset();
  return news;
}

/// The clock of an event that the kernel has ended stands still. On arm64 a tick can outlast a system call.
bool still_running(int event) {
  std::array<std::uint64_t, 2> first{};
  std::array<std::uint64_t, 2> second{};
  constexpr int kMostReads = 32;
  if (read(event, first.data(), sizeof first) <= 0) return false;
  for (int i = 0; i < kMostReads && read(event, second.data(), sizeof second) > 0; ++i) {
    if (first != second) return true;
  }
  return false;
}

}  // namespace

Sideband::Sideband(Detail detail, bool eager)
    : detail_(detail), rings_(kSidebandRingBytes, eager), last_drained_(os::monotonic_now()) {}

bool Sideband::open_event(pid_t tid, unsigned cpu, bool from_exec) {
  perf_event_attr attributes = os::dummy_attributes();
  use_monotonic_clock(attributes);
  attributes.sample_type = kSidebandFields;
  attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
  attributes.sample_id_all = 1;
  attributes.task = detail_ >= Detail::tasks;
  attributes.comm = attributes.comm_exec = detail_ >= Detail::code;
  attributes.mmap = attributes.mmap2 = attributes.ksymbol = attributes.cgroup = detail_ >= Detail::code;
  attributes.inherit = tid != kEveryThread;
  attributes.disabled = attributes.enable_on_exec = from_exec;
  os::Fd event = os::open_perf_event(attributes, tid, static_cast<int>(cpu));
  if (!event) {
    if (errno == ESRCH || errno == ENODEV) return false;  // The thread has ended, or the CPU is offline.
    throw Error(os::explain_perf_error(errno, tid == kEveryThread));
  }
  rings_.connect(event.get(), cpu);
  events_[{tid, cpu}] = std::move(event);
  last_heard_.try_emplace(cpu, last_drained_);
  return true;
}

void Sideband::follow_machine() {
  whole_machine_ = true;
  hotplug_news_ = listen_to_kernel_announcements();
  last_checked_ = os::read_clock(CLOCK_BOOTTIME);
  reserve(os::online_cpus());
  for (const unsigned cpu : os::online_cpus()) open_event(kEveryThread, cpu, false);
}

bool Sideband::follow_thread(pid_t tid, bool from_exec) {
  bool alive = false;
  for (const unsigned cpu : os::present_cpus()) alive = open_event(tid, cpu, from_exec) || alive;
  return alive;
}

void Sideband::wake(os::Poller& poller) {
  rings_.wake(poller);
  if (hotplug_news_) poller.watch(hotplug_news_.get());
}

bool Sideband::heard_of_hotplug() {
  bool heard = false;
  std::array<char, 64> opening{};
  while (hotplug_news_) {
    if (recv(hotplug_news_.get(), opening.data(), opening.size() - 1, 0) < 0)
      return heard || errno == ENOBUFS;
    heard = heard || std::string_view(opening.data()).starts_with("online@/devices/system/cpu/");
  }
  return false;
}

std::vector<unsigned> Sideband::revive_cpus() {
  std::vector<unsigned> revived;
  const Nanos now = os::read_clock(CLOCK_BOOTTIME);
  if (!heard_of_hotplug() && now - last_checked_ < kCpuCheckInterval) return revived;
  last_checked_ = now;
  for (const unsigned cpu : os::online_cpus()) {
    const auto old = events_.find({kEveryThread, cpu});
    if (old != events_.end() && still_running(old->second.get())) continue;
    if (open_event(kEveryThread, cpu, false)) revived.push_back(cpu);
  }
  return revived;
}

std::vector<unsigned> Sideband::drain(std::vector<Record>& records) {
  const Nanos now = os::monotonic_now();
  const auto take = [&](unsigned cpu, const perf_event_header& header, ByteSpan body) {
    if (header.type == PERF_RECORD_LOST) {
      records.emplace_back(SidebandLoss{last_heard_[cpu]});
    } else if (std::optional<Record> record = decode_sideband(header, body)) {
      last_heard_[cpu] = time_of(*record);
      if (auto* cgroup = std::get_if<NewCgroup>(&*record)) cgroup->id = cgroup_id(cgroup->id);
      records.push_back(std::move(*record));
    }
  };
  // A loss begins after a ring's last record, but the kernel tells of it only with the next one
  // that fits, which may be much later. So a ring that is found full counts as a loss too.
  for (const unsigned cpu : rings_.drain(take, kLongestSidebandRecord)) {
    records.emplace_back(SidebandLoss{last_heard_[cpu]});
  }
  std::vector<unsigned> revived = whole_machine_ ? revive_cpus() : std::vector<unsigned>();
  if (!revived.empty()) records.emplace_back(SidebandLoss{last_drained_});
  last_drained_ = now;
  return revived;
}

}  // namespace pmc::source
