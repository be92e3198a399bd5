// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/source/device.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/ioctl.h>

#include <cerrno>

#include "base/os/file.h"
#include "collect/source/scope.h"

namespace pmc::source {
namespace {

DeviceError cannot_open(int error) {
  switch (error) {
    case ENOENT:
    case ENODEV:
    case ENXIO:
      return {"the module is not loaded", "load it with: insmod pmcsample.ko"};
    case EBUSY:
      return {PMCS_DEVICE " is busy with another pmcd or pmcctl",
              "end that one (pmcctl shutdown), or use --source perf"};
    case EACCES:
    case EPERM:
      if (geteuid() != 0) return {"no permission to open " PMCS_DEVICE, "run as root"};
      return {"no permission to open " PMCS_DEVICE,
              "it needs CAP_SYS_ADMIN, and a kernel that is not locked down for confidentiality"};
    default:
      return {"cannot open " PMCS_DEVICE ": " + os::error_text(error), "see dmesg"};
  }
}

}  // namespace

void check_version(const pmcs_version& version) {
  const int additions_missing = PMCS_ABI_MINOR - version.minor;
  if (version.major == PMCS_ABI_MAJOR && additions_missing <= 0) return;
  throw DeviceError(fmt::format("the loaded module has ABI {}.{}, and this program needs {}.{}",
                                version.major, version.minor, PMCS_ABI_MAJOR, PMCS_ABI_MINOR),
                    "rmmod pmcsample, and load the module of this release");
}

Device::Device() : fd_(open(PMCS_DEVICE, O_RDWR | O_CLOEXEC | O_NONBLOCK)) {
  if (!fd_) throw cannot_open(errno);
  if (!in_first_pid_namespace()) {
    throw DeviceError("the module reports the host's process IDs, which this container cannot see",
                      "share the host's PID namespace (--pid=host)");
  }
  pmcs_version version{.size = sizeof version};
  ioctl(fd_.get(), PMCS_IOC_VERSION, &version);  // If it fails, version 0.0 is refused.
  check_version(version);
}

pmcs_caps Device::capabilities() const {
  pmcs_caps caps{.size = sizeof caps};
  call(PMCS_IOC_CAPS, &caps, "probe the counters");
  return caps;
}

bool Device::try_call(unsigned long request, void* argument) const {
  return TEMP_FAILURE_RETRY(ioctl(fd_.get(), request, argument)) == 0;
}

void Device::call(unsigned long request, void* argument, const char* purpose) const {
  if (!try_call(request, argument)) {
    throw Error(fmt::format("the module cannot {}: {}", purpose, os::error_text(errno)), "see dmesg");
  }
}

std::string explain_reason(std::uint32_t reason) {
  switch (reason) {
    case PMCS_REASON_COUNTERS_BUSY:
      if (os::read_line("/proc/sys/kernel/nmi_watchdog") == "1") {
        return "the NMI watchdog holds the counters; free them with: sysctl kernel.nmi_watchdog=0";
      }
      return "perf or a virtual machine holds the counters; end it to free them";
    case PMCS_REASON_FIRMWARE:
      return "the firmware owns the counters; turn off its power monitoring in the machine's setup";
    case PMCS_REASON_NO_PMU:
      return "this machine has no PMU; in a virtual machine, have the host expose one";
    case PMCS_REASON_WRITES_DROPPED:
      return "the hypervisor drops writes to the counters; have the host expose a working PMU";
    case PMCS_REASON_NO_OVERFLOW:
      return "a trial counter raised no overflow interrupt; have the host expose a working PMU";
    case PMCS_REASON_PERFMON_V6:
      return "on Intel perfmon v6 and later, perf cannot be kept off the counters; use --backend kernel";
    case PMCS_REASON_NO_BACKEND:
      return "the module has no such backend on this architecture; use --backend kernel";
    case PMCS_REASON_NO_COUNTER:
      return "no counter is left for it; choose fewer events";
    case PMCS_REASON_UNSUPPORTED_EVENT:
      return "the chosen CPUs cannot count it; pmcctl list shows what they can";
    case PMCS_REASON_ERRATUM:
      return "this CPU miscounts it without the kernel's own driver; use --backend kernel";
    case PMCS_REASON_NEEDS_DRIVER:
      return "branch records and precise events need the kernel's own driver, as in --backend kernel";
    case PMCS_REASON_CONSTRAINED_COUNTERS:
      return "on AMD family 15h, only the kernel's driver knows which counter suits an event; use --backend "
             "kernel";
    case PMCS_REASON_BAD_ENCODING:
      return "its code sets bits that the module does not offer; use --source perf";
    case PMCS_REASON_BAD_EVENT:
      return "its period or frequency is out of range; choose another";
    case PMCS_REASON_BAD_FILTER:
      return "the filters select nothing; check --cpus";
    case PMCS_REASON_NO_MEMORY:
      return "there is not enough memory for the rings; choose fewer CPUs with --cpus";
    default:
      return fmt::format("the module refuses, with reason {}; check that it is of this release", reason);
  }
}

}  // namespace pmc::source
