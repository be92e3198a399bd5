// SPDX-License-Identifier: GPL-2.0-or-later
// What a source yields. Every record's `time` is on CLOCK_MONOTONIC, and process IDs are the
// ones that this process's /proc shows.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "base/model/counters.h"
#include "base/model/operation.h"

namespace pmc {

/// The frames of a language runtime, as they were walked when the sample was taken.
struct RuntimeStack {
  std::uint8_t kind = 0;  ///< An enum pmcs_runtime_kind; 0 if there was no such walk.
  bool whole = false;
  std::uint16_t calls = 0;        ///< As in struct pmcs_runtime_frames.
  std::vector<std::byte> frames;  ///< Each is a struct pmcs_runtime_frame.
};

/// A call stack, as far as the kernel has followed it. Both lists begin with the interrupted
/// instruction, and each later address lies inside a call.
struct SampledStack {
  enum class End : std::uint8_t {
    whole,  ///< Also that of a kernel thread, which has no user frames.
    cut,
    unknown,  ///< Frame pointers led no further.
    slice,    ///< The rest is to be unwound from `slice`.
  };

  std::vector<std::uint64_t> kernel;
  std::vector<std::uint64_t> user;
  bool kernel_cut = false;
  bool kernel_gap = false;  ///< The kernel's outer frames are missing, but the user frames did lead to them.
  bool is_later =
      false;  ///< It is a precise sample's, so the interrupted instruction is not the sampled one.
  End end = End::whole;
  /// A struct pmcs_registers, and then the stack from its pointer up. Unless the end is `slice`, it is that
  /// of the first frame, and short.
  std::vector<std::byte> slice;
  std::vector<std::uint64_t> chain;  ///< Beside perf's slice: the frames that frame pointers led to.

  // From the module only.
  std::uint32_t generation = 0;  ///< Of the uploaded ranges that `user` was walked by, or 0.
  std::uint64_t start_time = 0;  ///< These two tell the process from all others with its ID.
  std::uint64_t exec_id = 0;

  RuntimeStack runtime;

  /// While a sample waits, its slice may lack its last `shared_bytes`, which are those of this other stack.
  std::shared_ptr<const SampledStack> outer;
  std::size_t shared_bytes = 0;
};

/// Each hierarchy numbers its cgroups from this one, the top.
inline constexpr std::uint64_t kTopCgroup = 1;
/// Marks the ID of a cgroup in perf_event's v1 hierarchy, to tell it from those of v2.
inline constexpr std::uint64_t kV1Cgroup = 1ULL << 63U;

struct Sample {
  Nanos time = 0;
  std::uint64_t tsc = 0;       ///< 0 where the source cannot tell.
  std::uint64_t sequence = 0;  ///< Counts the samples of this CPU.
  std::uint64_t pc = 0;
  std::uint64_t weight = 0;   ///< The events that this sample stands for.
  std::uint64_t cgroup = 0;   ///< The cgroup's ID, or 0.
  std::uint32_t repeats = 1;  ///< A long wait counts as the samples that a clock would have taken of it.
  std::uint32_t pid = 0;
  std::uint32_t tid = 0;
  std::uint32_t cpu = 0;
  std::uint16_t event = 0;  ///< An index into the run's events.
  Mode mode = Mode::user;
  Context context = Context::unknown;
  std::uint8_t flags = 0;
  std::vector<std::uint64_t> counters;       ///< On request: each event's advance since the last sample.
  std::shared_ptr<SampledStack> stack;       ///< On request.
  std::vector<SampledOperation> operations;  ///< On request: its branches, newest first, and its load.
};

/// Executable memory appeared in a process, replacing whatever was there.
struct Mapping {
  Nanos time = 0;
  std::uint32_t pid = 0;
  std::uint32_t tid = 0;
  std::uint64_t start = 0;
  std::uint64_t length = 0;
  std::uint64_t offset = 0;
  std::uint32_t device_major = 0;
  std::uint32_t device_minor = 0;
  std::uint64_t inode = 0;
  std::uint64_t inode_generation = 0;
  std::string path;  ///< As that process saw it.
};

/// A thread took a new name.
struct Rename {
  Nanos time = 0;
  std::uint32_t pid = 0;
  std::uint32_t tid = 0;
  bool exec = false;  ///< By starting a new program, which also ends its mappings.
  std::string name;
};

/// A new thread, or a new process if `pid` differs from `parent_pid`.
struct Fork {
  Nanos time = 0;
  std::uint32_t pid = 0;
  std::uint32_t tid = 0;
  std::uint32_t parent_pid = 0;
  std::uint32_t parent_tid = 0;
};

/// A thread is ending. It may still be sampled in the kernel for a moment.
struct Exit {
  Nanos time = 0;
  std::uint32_t pid = 0;
  std::uint32_t tid = 0;
};

/// The kernel made or freed code: a BPF program, a trampoline or a probe's page.
struct KernelCode {
  Nanos time = 0;
  std::uint64_t start = 0;
  std::uint32_t length = 0;
  bool bpf = false;
  bool removed = false;
  std::string name;
};

struct NewCgroup {
  Nanos time = 0;
  std::uint64_t id = 0;
  std::string path;
};

/// Records of the six kinds above were lost, and nobody knows whose. What is known of processes may be stale.
struct SidebandLoss {
  Nanos time = 0;
  Nanos until = 0;
  bool tasks = true;     ///< Fork, Exit and KernelCode may be among them,
  bool names = true;     ///< and Rename,
  bool mappings = true;  ///< and Mapping and NewCgroup.
};

/// A process mapped faster than its share allows. From `time` to `until`, anything may have been mapped
/// between `start` and `end`.
struct DroppedMappings {
  Nanos time = 0;
  Nanos until = 0;
  std::uint32_t pid = 0;
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  bool anonymous = false;  ///< None of it was a file.
  bool vdso = false;       ///< All of it was a vdso, which ends an exec.
};

/// How many records of those six kinds were lost or dropped. The kernel gives the number only later.
struct SidebandDrops {
  Nanos time = 0;
  std::uint64_t records = 0;
};

/// Samples that were taken and will never arrive.
struct Loss {
  Nanos time = 0;
  std::uint16_t event = 0;
  LossReason reason = LossReason::ring_full;
  std::uint64_t samples = 0;
};

/// An event overflowed too often on one CPU. For so long it had fewer samples, which weigh more.
struct Throttle {
  Nanos time = 0;
  std::uint16_t event = 0;
  Nanos duration = 0;
  std::uint32_t frequency = 0;  ///< If not 0, the source has lowered the event's frequency to this.
};

/// An event was selected and did not count, since the kernel gave its counter to someone else.
struct Starvation {
  Nanos time = 0;
  std::uint16_t event = 0;
  double share = 0;  ///< Of the time for which it was selected since the source last reported.
};

/// Nothing is known of this span.
struct Disturbance {
  Nanos time = 0;
  Nanos from = 0;
  Nanos until = 0;
  const char* reason = "another tool disturbed the counters";
};

/// Events that were counted, and that no sample stands for.
struct Unsampled {
  Nanos time = 0;
  std::uint16_t event = 0;
  std::uint64_t total = 0;
};

using Record =
    std::variant<Sample, Mapping, Rename, Fork, Exit, KernelCode, NewCgroup, SidebandLoss, DroppedMappings,
                 SidebandDrops, Loss, Throttle, Starvation, Disturbance, Unsampled>;

inline Nanos time_of(const Record& record) {
  return std::visit([](const auto& kind) { return kind.time; }, record);
}

}  // namespace pmc
