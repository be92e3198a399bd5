// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/waits/stack_rings.h"

#include <cerrno>

#include "base/model/error.h"
#include "base/os/cgroups.h"
#include "base/os/cpus.h"
#include "base/os/perf_event.h"
#include "code/unwind/walk.h"
#include "collect/bpf/python_frames.h"
#include "collect/source/perf_attributes.h"
#include "collect/source/perf_decode.h"
#include "collect/source/ring_size.h"
#include "collect/source/sideband.h"

namespace pmc::waits {
namespace {

/// Many threads may wake at once, and every sample takes its whole copy's room.
constexpr std::size_t kUsualWaitsInRing = 128;
constexpr std::size_t kLeastWaitsInRing = 32;
constexpr std::size_t kLeastUsualWaitCopy = 32U << 10U;
/// Enough to tell the reason.
constexpr std::uint32_t kLeastKernelDepth = 32;

}  // namespace

StackRings::StackRings(const source::Settings& settings, std::uint64_t config, std::uint64_t fields)
    : rings_(source::sample_ring_bytes(settings.stacks), false), cgroup_v1_(os::perf_uses_cgroup_v1()) {
  using Mode = source::StackSettings::Mode;
  const source::Scope& scope = settings.scope;
  if (!scope.cgroup.empty()) cgroup_ = source::open_perf_cgroup(scope.cgroup);
  rings_.reserve(scope.whole_machine() ? os::online_cpus() : os::present_cpus());

  source::Settings own{scope, {}, false, settings.stacks};
  const std::size_t usual = std::max(kLeastUsualWaitCopy, rings_.bytes() / kUsualWaitsInRing);
  own.stacks.bytes =
      std::min<std::size_t>(own.stacks.bytes.value_or(usual), rings_.bytes() / kLeastWaitsInRing);
  own.stacks.depth = std::max(own.stacks.depth, kLeastKernelDepth);
  if (own.stacks.mode == Mode::none) own.stacks = {Mode::frame_pointers, kLeastKernelDepth};
  attributes_ = source::sampling_attributes(own, {.software = true, .period = 1},
                                            {.perf_type = PERF_TYPE_SOFTWARE, .perf_config = config});
  attributes_.sample_type |= fields;
  attributes_.enable_on_exec = scope.before_exec;
  attributes_.exclude_callchain_user = settings.stacks.mode == Mode::none;
  if (settings.stacks.mode == Mode::none) {
    // Some reasons depend on a system call's arguments.
    attributes_.sample_regs_user = unwind::perf_register_mask();
  }
}

os::Fd StackRings::open_in_scope(const perf_event_attr& attributes, pid_t tid, unsigned cpu) const {
  os::Fd event = os::open_perf_event(attributes, cgroup_ ? cgroup_.get() : tid, static_cast<int>(cpu), -1,
                                     cgroup_ ? PERF_FLAG_PID_CGROUP : 0);
  if (event || errno == ESRCH || errno == ENODEV) return event;
  throw Error("cannot sample off-cpu: " + (cgroup_
                                               ? os::explain_cgroup_error(errno)
                                               : os::explain_perf_error(errno, tid == source::kEveryThread)));
}

os::Fd StackRings::open(pid_t tid, unsigned cpu) {
  os::Fd event = open_in_scope(attributes_, tid, cpu);
  if (event) rings_.connect(event.get(), cpu);
  return event;
}

void StackRings::drain(const IsFrames& is_frames, const std::function<void(Sample&, ByteSpan raw)>& take) {
  rings_.drain([&](unsigned cpu, const perf_event_header& header, ByteSpan body) {
    RuntimeStack frames = std::exchange(frames_[cpu], {});
    if (header.type != PERF_RECORD_SAMPLE) return;
    ByteCursor fields(body);
    if (is_frames(cpu, fields.take<std::uint64_t>())) {
      frames_[cpu] = bpf::decode_frame_output(fields).stack;
      return;
    }
    ByteSpan raw;
    std::optional<Sample> sample = source::decode_perf_sample(header, fields, attributes_, &raw);
    if (!sample || !sample->stack) return;
    sample->cpu = cpu;
    if (cgroup_v1_ && sample->cgroup != 0) sample->cgroup |= kV1Cgroup;
    sample->stack->runtime = std::move(frames);
    take(*sample, raw);
  });
}

}  // namespace pmc::waits
