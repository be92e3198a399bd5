// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/bpf/python_frames.h"

#include <sys/ioctl.h>

#include "base/os/perf_event.h"
#include "collect/bpf/output.h"
#include "collect/source/perf_ring.h"
#include "collect/source/runtime_walker.h"

namespace pmc::bpf {

std::optional<FrameOutput> open_frame_output(const Object& object, int sampled, unsigned cpu) {
  perf_event_attr attributes{
      .type = PERF_TYPE_SOFTWARE, .size = sizeof attributes, .config = PERF_COUNT_SW_BPF_OUTPUT};
  attributes.sample_period = 1;
  attributes.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_RAW;
  source::use_monotonic_clock(attributes);
  FrameOutput output{os::open_perf_event(attributes, -1, static_cast<int>(cpu))};
  const int fd = output.event.get();
  if (!output.event || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, sampled) != 0 ||
      ioctl(fd, PERF_EVENT_IOC_ID, &output.id) != 0 || !object.update("outputs", &cpu, &fd))
    return std::nullopt;
  return output;
}

// Other runtimes are walked in the copy of the stack.
bool set_layout(const Object* object, std::uint64_t start_stack, const pmcs_runtime& runtime) {
  const bool is_python = runtime.kind == PMCS_RUNTIME_CPYTHON;
  return (object != nullptr &&
          object->update("layouts", &start_stack, is_python ? &runtime.cpython : nullptr)) ||
         !is_python;
}

WalkedFrames decode_frame_output(ByteCursor fields) {
  fields.take<std::uint32_t>();  // The size.
  const auto took = static_cast<Nanos>(fields.take<decltype(pmc_bpf_output::nanoseconds)>());
  return {source::decode_runtime_frames(fields), took};
}

}  // namespace pmc::bpf
