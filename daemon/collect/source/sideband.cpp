// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/source/sideband.h"

#include <linux/capability.h>
#include <linux/netlink.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <climits>

#include "base/model/error.h"
#include "base/os/clock.h"
#include "base/os/cpus.h"
#include "base/os/kernel_features.h"
#include "base/os/perf_event.h"
#include "collect/source/perf_decode.h"

namespace pmc::source {
namespace {

constexpr std::size_t kSidebandRingBytes = 256U << 10U;
/// With the record of a loss that may precede it.
constexpr std::size_t kLongestSidebandRecord = PATH_MAX + 256;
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

/// Otherwise all of a user's rings share a small allowance.
bool may_lock_any_memory() {
  constexpr ino_t kFirstUserNamespace = 0xEFFFFFFD;  // The kernel fixes this number.
  struct stat ours {};
  if (stat("/proc/self/ns/user", &ours) == 0 && ours.st_ino != kFirstUserNamespace) return false;
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  return syscall(SYS_capget, &header, sets.data()) == 0 &&
         (sets[CAP_TO_INDEX(CAP_IPC_LOCK)].effective & CAP_TO_MASK(CAP_IPC_LOCK)) != 0;
}

}  // namespace

Sideband::Sideband(Detail detail, bool eager)
    : detail_(detail), eager_(eager), last_drained_(os::monotonic_now()) {}

void Sideband::reserve(bool whole_machine) {
  if (!feeds_.empty()) return;
  const auto add = [this](const SidebandLoss& kinds, std::size_t bytes) {
    feeds_.push_back({kinds, PerfRings(bytes, eager_)});
  };
  // Events that follow threads are copied at every fork, so there they are kept to one.
  if (whole_machine && detail_ == Detail::code) {
    const std::size_t bytes = may_lock_any_memory() ? 2 * kSidebandRingBytes : kSidebandRingBytes / 2;
    add({.names = false, .mappings = false}, bytes / 2);
    add({.tasks = false, .mappings = false}, bytes / 2);
    add({.tasks = false, .names = false}, bytes);
  } else {
    add({}, kSidebandRingBytes);
  }
  for (Feed& feed : feeds_) feed.rings.reserve(whole_machine ? os::online_cpus() : os::present_cpus());
}

bool Sideband::open_events(pid_t tid, unsigned cpu, bool from_exec) {
  const bool code = detail_ >= Detail::code;
  for (Feed& feed : feeds_) {
    perf_event_attr attributes = os::dummy_attributes();
    use_monotonic_clock(attributes);
    attributes.sample_type = kSidebandFields;
    attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
    attributes.sample_id_all = 1;
    attributes.task = feed.kinds.tasks && detail_ >= Detail::tasks;
    attributes.ksymbol = feed.kinds.tasks && code && os::kernel_has(os::Feature::ksymbol_records);
    attributes.comm = attributes.comm_exec = feed.kinds.names && code;
    attributes.mmap = attributes.mmap2 = feed.kinds.mappings && code;
    attributes.cgroup = attributes.mmap && os::kernel_has(os::Feature::cgroup_records);
    attributes.inherit = tid != kEveryThread;
    attributes.disabled = attributes.enable_on_exec = from_exec;
    os::Fd event = os::open_perf_event(attributes, tid, static_cast<int>(cpu));
    if (!event) {
      if (errno == ESRCH || errno == ENODEV) return false;  // The thread has ended, or the CPU is offline.
      throw Error(os::explain_perf_error(errno, tid == kEveryThread));
    }
    feed.rings.connect(event.get(), cpu);
    feed.events[{tid, cpu}] = std::move(event);
  }
  return true;
}

void Sideband::follow_machine() {
  whole_machine_ = true;
  hotplug_news_ = listen_to_kernel_announcements();
  last_checked_ = os::read_clock(CLOCK_BOOTTIME);
  reserve(true);
  for (const unsigned cpu : os::online_cpus()) open_events(kEveryThread, cpu, false);
}

bool Sideband::follow_thread(pid_t tid, bool from_exec) {
  reserve(false);
  bool alive = false;
  for (const unsigned cpu : os::present_cpus()) alive = open_events(tid, cpu, from_exec) || alive;
  return alive;
}

void Sideband::wake(os::Poller& poller) {
  for (Feed& feed : feeds_) feed.rings.wake(poller);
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
    const auto& events = feeds_.back().events;
    const auto old = events.find({kEveryThread, cpu});
    if (old != events.end() && still_running(old->second.get())) continue;
    if (open_events(kEveryThread, cpu, false)) revived.push_back(cpu);
  }
  return revived;
}

void Sideband::drain(Feed& feed, std::vector<Record>& records) {
  std::map<unsigned, Nanos> before_loss;
  const auto take = [&](unsigned cpu, const perf_event_header& header, ByteSpan body) {
    if (header.type == PERF_RECORD_LOST) {
      // A ring that has no room for a long record may still take short ones after it.
      if (feed.last_heard[cpu] > last_drained_) before_loss.try_emplace(cpu, feed.last_heard[cpu]);
      const auto [event_id, lost] = ByteCursor(body).take<std::array<std::uint64_t, 2>>();
      records.emplace_back(SidebandDrops{last_drained_, lost});
    } else if (std::optional<Record> record = decode_sideband(header, body)) {
      feed.last_heard[cpu] = time_of(*record);
      // The kernel adds forks and exits for whoever asks for names or mappings.
      if (!feed.kinds.tasks && (header.type == PERF_RECORD_FORK || header.type == PERF_RECORD_EXIT)) return;
      if (auto* cgroup = std::get_if<NewCgroup>(&*record)) cgroup->id = cgroup_id(cgroup->id);
      records.push_back(std::move(*record));
    }
  };
  // The kernel tells of a loss only with the next record
  // that fits, which may be much later. So it is a ring that is found full that counts as a loss.
  for (const unsigned cpu : feed.rings.drain(take, kLongestSidebandRecord)) {
    SidebandLoss loss = feed.kinds;
    loss.time = std::max(before_loss.try_emplace(cpu, feed.last_heard[cpu]).first->second, last_drained_);
    loss.until = os::monotonic_now();
    records.emplace_back(loss);
  }
}

std::vector<unsigned> Sideband::drain(std::vector<Record>& records) {
  const Nanos now = os::monotonic_now();
  for (Feed& feed : feeds_) drain(feed, records);
  std::vector<unsigned> revived = whole_machine_ ? revive_cpus() : std::vector<unsigned>();
  if (!revived.empty()) records.emplace_back(SidebandLoss{last_drained_, os::monotonic_now()});
  last_drained_ = now;
  return revived;
}

}  // namespace pmc::source
