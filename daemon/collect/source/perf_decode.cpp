// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/source/perf_decode.h"

#include <pmcsample/unwind_table.h>

#include <bit>

#include "code/unwind/walk.h"
#include "collect/source/interrupt_state.h"
#include "collect/source/operations.h"
#include "collect/source/slice_pool.h"

namespace pmc::source {
namespace {

using U32 = std::uint32_t;
using U64 = std::uint64_t;

/// What kSidebandFields adds to the end of each record.
struct Trailer {
  U32 pid;
  U32 tid;
  Nanos time;
};

// We ask for inodes. The header's build-ID bit is not to be believed: the kernel leaves it set after
// writing the same mapping for another profiler that did ask for build IDs.
Mapping decode_mapping(ByteCursor& fields, Nanos time) {
  Mapping mapping{.time = time,
                  .pid = fields.take<U32>(),
                  .tid = fields.take<U32>(),
                  .start = fields.take<U64>(),
                  .length = fields.take<U64>(),
                  .offset = fields.take<U64>(),
                  .device_major = fields.take<U32>(),
                  .device_minor = fields.take<U32>(),
                  .inode = fields.take<U64>(),
                  .inode_generation = fields.take<U64>()};
  fields.take<U64>();  // Protection and flags.
  mapping.path = std::string(fields.take_c_string());
  return mapping;
}

// Braced initialisers are evaluated from left to right, which is the order of the fields.
std::optional<Record> decode_kind(const perf_event_header& header, ByteCursor& fields, Nanos time) {
  switch (header.type) {
    case PERF_RECORD_MMAP2:
      return decode_mapping(fields, time);
    case PERF_RECORD_COMM:
      return Rename{time, fields.take<U32>(), fields.take<U32>(),
                    (header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0, std::string(fields.take_c_string())};
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT: {
      const auto [pid, parent_pid, tid, parent_tid] = fields.take<std::array<U32, 4>>();
      if (header.type == PERF_RECORD_EXIT) return Exit{time, pid, tid};
      return Fork{time, pid, tid, parent_pid, parent_tid};
    }
    case PERF_RECORD_KSYMBOL:
      return KernelCode{time,
                        fields.take<U64>(),
                        fields.take<U32>(),
                        fields.take<std::uint16_t>() == PERF_RECORD_KSYMBOL_TYPE_BPF,
                        (fields.take<std::uint16_t>() & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER) != 0,
                        std::string(fields.take_c_string())};
    case PERF_RECORD_CGROUP:
      return NewCgroup{time, fields.take<U64>(), std::string(fields.take_c_string())};
    default:
      return std::nullopt;
  }
}

Mode mode_of(const perf_event_header& header) {
  switch (header.misc & PERF_RECORD_MISC_CPUMODE_MASK) {
    case PERF_RECORD_MISC_USER:
      return Mode::user;
    case PERF_RECORD_MISC_GUEST_KERNEL:
    case PERF_RECORD_MISC_GUEST_USER:
      return Mode::guest;
    default:
      return Mode::kernel;
  }
}

/// The kernel gives return addresses, with a marker before each side's part.
void decode_call_chain(ByteCursor& fields, const perf_event_attr& attributes, SampledStack& stack) {
  const auto count = fields.take<U64>();
  ByteCursor entries(fields.take_bytes(count <= fields.left() ? count * sizeof(U64) : UINT64_MAX));
  std::vector<U64>* side = nullptr;
  while (entries.left() > 0) {
    const auto entry = entries.take<U64>();
    if (entry == PERF_CONTEXT_KERNEL || entry == PERF_CONTEXT_USER) {
      side = entry == PERF_CONTEXT_KERNEL ? &stack.kernel : &stack.user;
      side->reserve(entries.left() / sizeof entry);
    } else if (entry >= PERF_CONTEXT_MAX) {
      side = nullptr;
    } else if (side != nullptr) {
      side->push_back(side->empty() ? entry : entry - 1);
    }
  }
  const bool at_limit = stack.kernel.size() + stack.user.size() >= attributes.sample_max_stack;
  stack.kernel_cut = at_limit && stack.user.empty();
  if (!stack.user.empty()) stack.end = at_limit ? SampledStack::End::cut : SampledStack::End::unknown;
}

bool is_precise(const perf_event_attr& attributes) {
  return (attributes.sample_type & PERF_SAMPLE_DATA_SRC) != 0;
}

/// A precise sample has the interrupt's registers, but with the sampled instruction and its mode put in. The
/// call chain has the true ones. Returns false if the registers cannot be mended.
bool restore_interrupted_pc(const Sample& sample, pmcs_registers& registers) {
  const SampledStack& stack = *sample.stack;
  if ((sample.mode == Mode::user) != stack.kernel.empty()) return false;
  if (sample.mode != Mode::user) return true;
  if (!stack.user.empty()) registers.pc = stack.user.front();
  return !stack.user.empty();
}

std::optional<pmcs_registers> decode_registers(ByteCursor& fields, U64 mask) {
  const auto abi = fields.take<U64>();
  if (abi == PERF_SAMPLE_REGS_ABI_NONE) return std::nullopt;
  std::array<U64, 64> values{};
  const auto count = static_cast<std::size_t>(std::popcount(mask));
  for (std::size_t i = 0; i < count; ++i) values.at(i) = fields.take<U64>();
  if (count == 0) return std::nullopt;
  return unwind::from_perf_registers(std::span(values).first(count), abi == PERF_SAMPLE_REGS_ABI_32, mask);
}

/// For a copy that comes without registers. Rules that count from the stack pointer work wherever it is, and
/// no pointer that was saved on the stack leads to this address.
std::optional<pmcs_registers> registers_by_chain(const SampledStack& stack) {
  if (stack.user.empty()) return std::nullopt;
  pmcs_registers registers{.pc = stack.user.front(), .known = PMCS_REGISTER_BIT(PMCS_REGISTER_SP)};
  registers.value[PMCS_REGISTER_SP] = 1ULL << 60U;
  return registers;
}

void decode_user_stack(ByteCursor& fields, const perf_event_attr& attributes, Sample& sample) {
  SampledStack& stack = *sample.stack;
  const bool has_registers = (attributes.sample_type & PERF_SAMPLE_REGS_USER) != 0;
  std::optional<pmcs_registers> found =
      has_registers ? decode_registers(fields, attributes.sample_regs_user) : registers_by_chain(stack);
  const bool copied = (attributes.sample_type & PERF_SAMPLE_STACK_USER) != 0;
  ByteSpan copy = fields.take_bytes(copied ? fields.take<U64>() : 0);
  if (!copy.empty()) copy = copy.first(std::min<U64>(fields.take<U64>(), copy.size()));
  if (!found) return;

  pmcs_registers& registers = *found;
  if (registers.pc == 0) return;  // A worker that the kernel runs within a process, such as io_uring's.
  if (is_precise(attributes) && !restore_interrupted_pc(sample, registers)) return;
  const bool by_chain = has_registers && attributes.sample_regs_user != unwind::perf_register_mask();
  if (by_chain) copy = copy.first(std::min(copy.size(), sizeof(pmcs_user_top::words)));
  const ByteSpan head = std::as_bytes(std::span(&registers, 1));
  if (!by_chain) reserve_slice(stack, head.size() + copy.size());
  stack.slice.assign(head.begin(), head.end());
  stack.slice.insert(stack.slice.end(), copy.begin(), copy.end());
  if (by_chain) return;
  if (stack.user.size() > 1) stack.chain = std::move(stack.user);
  stack.user.clear();
  stack.end = SampledStack::End::slice;
}

void decode_branches(ByteCursor& fields, Sample& sample) {
  for (auto left = fields.take<U64>(); left > 0 && fields.ok(); --left) {
    const auto entry = fields.take<perf_branch_entry>();
    const auto branch = branch_from(entry.from, entry.to, entry.mispred != 0, entry.predicted != 0);
    if (branch) sample.operations.push_back(*branch);
  }
}

void decode_load(const perf_event_header& header, ByteCursor& fields, U64 address, Sample& sample) {
  const auto latency = static_cast<U32>(fields.take<U64>());  // The upper half times the whole instruction.
  const auto load = load_from(sample.pc, address, fields.take<U64>(), latency);
  if (load && (header.misc & PERF_RECORD_MISC_EXACT_IP) != 0) sample.operations.push_back(*load);
}

}  // namespace

PerfReading decode_reading(ByteCursor& fields, U64 read_format, std::vector<U64>& values) {
  const bool group = (read_format & PERF_FORMAT_GROUP) != 0;
  const auto count_or_value = fields.take<U64>();
  PerfReading reading{fields.take<U64>(), fields.take<U64>()};
  for (U64 left = group ? count_or_value : 1; left > 0 && fields.ok(); --left) {
    values.push_back(group ? fields.take<U64>() : count_or_value);
    if ((read_format & PERF_FORMAT_LOST) != 0) reading.lost += fields.take<U64>();
  }
  return reading;
}

std::optional<U64> count_advance(U64 from, U64 to) {
  constexpr U64 kLeap = 1ULL << 47U;
  const U64 advance = (to - from) % kLeap;
  return advance < kLeap / 2 ? std::optional(advance) : std::nullopt;
}

std::optional<Record> decode_sideband(const perf_event_header& header, ByteSpan body) {
  if (body.size() < sizeof(Trailer)) return std::nullopt;
  const auto trailer = ByteCursor(body.last(sizeof(Trailer))).take<Trailer>();
  ByteCursor fields(body.first(body.size() - sizeof(Trailer)));
  std::optional<Record> record = decode_kind(header, fields, trailer.time);
  if (!fields.ok()) return std::nullopt;
  return record;
}

std::optional<Sample> decode_perf_sample(const perf_event_header& header, ByteCursor fields,
                                         const perf_event_attr& attributes, ByteSpan* raw) {
  const auto has = [&](U64 field) { return (attributes.sample_type & field) != 0; };
  Sample sample;
  sample.mode = mode_of(header);
  sample.pc = fields.take<U64>();
  sample.pid = fields.take<U32>();
  sample.tid = fields.take<U32>();
  sample.time = fields.take<Nanos>();
  const U64 address = has(PERF_SAMPLE_ADDR) ? fields.take<U64>() : 0;
  sample.weight = has(PERF_SAMPLE_PERIOD) ? fields.take<U64>() : attributes.sample_period;
  if (has(PERF_SAMPLE_READ)) decode_reading(fields, attributes.read_format, sample.counters);
  if (has(PERF_SAMPLE_CALLCHAIN)) {
    sample.stack = make_stack();
    decode_call_chain(fields, attributes, *sample.stack);
  }
  const ByteSpan raw_bytes = fields.take_bytes(has(PERF_SAMPLE_RAW) ? fields.take<U32>() : 0);
  if (raw != nullptr) *raw = raw_bytes;
  if (has(PERF_SAMPLE_BRANCH_STACK)) decode_branches(fields, sample);
  if (sample.stack && has(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER))
    decode_user_stack(fields, attributes, sample);
  if (is_precise(attributes)) mark_stack_as_later(sample);
  if (has(PERF_SAMPLE_DATA_SRC)) decode_load(header, fields, address, sample);
  if (has(PERF_SAMPLE_CGROUP)) sample.cgroup = fields.take<U64>();
  if (sample.mode == Mode::guest) {
    sample.pc = 0;
    sample.stack.reset();
    sample.operations.clear();
  }
  if (!fields.ok()) return std::nullopt;
  return sample;
}

}  // namespace pmc::source
