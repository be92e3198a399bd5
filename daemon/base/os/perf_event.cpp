// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/os/perf_event.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <cerrno>

#include "base/model/error.h"
#include "base/os/file.h"

namespace pmc::os {

bool guests_own_the_pmu() {
  return read_line("/sys/module/kvm_intel/parameters/enable_mediated_pmu") == "Y" ||
         read_line("/sys/module/kvm_amd/parameters/enable_mediated_pmu") == "Y";
}

perf_event_attr perf_attributes(const Event& event, const Encoding& encoding) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = encoding.perf_type;
  attributes.config = encoding.perf_config;
  attributes.config1 = encoding.perf_config1;
  attributes.config2 = encoding.perf_config2;
  attributes.exclude_user = !event.user;
  attributes.exclude_kernel = !event.kernel;
  attributes.exclude_hv = !event.kernel || !event.user;
  // KVM does not hand IBS over, and IBS refuses the flag.
  attributes.exclude_guest = encoding.perf_type != PERF_TYPE_SOFTWARE &&
                             encoding.precision != Encoding::Precision::ibs && guests_own_the_pmu();
  return attributes;
}

perf_event_attr dummy_attributes() {
  return perf_attributes({.kernel = false},
                         {.perf_type = PERF_TYPE_SOFTWARE, .perf_config = PERF_COUNT_SW_DUMMY});
}

Fd open_perf_event(const perf_event_attr& attributes, pid_t pid, int cpu, int leader, unsigned long flags) {
  const auto attempt = [&](bool exclude_guest) {
    perf_event_attr copy = attributes;  // The kernel writes to it on a size mismatch.
    copy.exclude_guest = exclude_guest;
    return Fd(static_cast<int>(
        syscall(SYS_perf_event_open, &copy, pid, cpu, leader, flags | PERF_FLAG_FD_CLOEXEC)));
  };
  Fd event = attempt(attributes.exclude_guest != 0);
  if (event || errno != EOPNOTSUPP || attributes.exclude_guest != 0) return event;
  event = attempt(true);
  if (!event) errno = EOPNOTSUPP;
  return event;
}

std::string explain_perf_error(int error, bool whole_machine) {
  const std::string paranoid = read_line("/proc/sys/kernel/perf_event_paranoid");
  const int enough = whole_machine ? 0 : 2;
  switch (error) {
    case EACCES:
    case EPERM:
      if (geteuid() == 0 || std::atoi(paranoid.c_str()) <= enough) {  // NOLINT(cert-err34-c)
        return "no permission for perf_event_open; run as root or as the process's owner, and in a "
               "container allow that system call and add CAP_SYS_ADMIN";
      }
      return std::string("no permission to profile ") + (whole_machine ? "the whole machine" : "a process") +
             " (kernel.perf_event_paranoid is " + paranoid +
             "); run as root, or allow it with: sudo sysctl kernel.perf_event_paranoid=" +
             std::to_string(enough);
    case EBUSY:
      return "another profiler holds the counters; stop it first (for pmcd: pmcctl stop)";
    case EMFILE:
    case ENFILE:
      return "too many open files; raise the limit (ulimit -n), or choose fewer events or CPUs";
    case ESRCH:
      return "the process has ended; check its ID";
    case ENOSYS:
      return "this kernel has no perf_event_open; use one built with CONFIG_PERF_EVENTS";
    case ENOENT:
    case ENODEV:
    case EOPNOTSUPP:
      return "this machine cannot count it; pmcctl list shows what it can";
    default:
      return "perf_event_open failed: " + error_text(error) + "; pmcctl list shows what this machine offers";
  }
}

std::string explain_cgroup_error(int error) {
  if (error != ENOENT) return explain_perf_error(error, true);
  return "the kernel's perf controller does not reach that cgroup; try: "
         "echo +pids > /sys/fs/cgroup/cgroup.subtree_control";
}

bool may_count_whole_machine() {
  return open_perf_event(dummy_attributes(), -1, sched_getcpu()) || errno == ENODEV;
}

void require_whole_machine() {
  if (!may_count_whole_machine()) throw Error(explain_perf_error(errno, true));
}

std::uint32_t highest_sample_rate() {
  const std::string limit = read_line("/proc/sys/kernel/perf_event_max_sample_rate");
  return limit.empty() ? UINT32_MAX : static_cast<std::uint32_t>(std::strtoul(limit.c_str(), nullptr, 10));
}

std::size_t allow_many_files() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return SIZE_MAX;
  const rlimit lifted{limit.rlim_max, limit.rlim_max};
  return setrlimit(RLIMIT_NOFILE, &lifted) == 0 ? limit.rlim_max : limit.rlim_cur;
}

}  // namespace pmc::os
