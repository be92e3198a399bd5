// SPDX-License-Identifier: GPL-2.0-or-later
// The BPF program in walker.bpf.c, loaded into the kernel.
#pragma once

#include <pmcsample/runtimes.h>

#include <cstdint>

#include "base/os/fd.h"

namespace pmc::bpf {

class Program {
 public:
  /// Throws Error, whose text follows "since".
  Program();

  /// For PERF_EVENT_IOC_SET_BPF.
  [[nodiscard]] int fd() const { return program_.get(); }
  // These return whether they worked.
  [[nodiscard]] bool set_output(unsigned cpu, int event) const;
  /// Null drops it.
  [[nodiscard]] bool set_layout(std::uint64_t start_stack, const pmcs_cpython_layout* layout) const;

 private:
  os::Fd program_;
  os::Fd layouts_;
  os::Fd outputs_;
};

}  // namespace pmc::bpf
