// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/source/kmod_decode.h"

#include <pmcsample/stacks.h>
#include <pmcsample/unwind_table.h>

#include <utility>

#include "collect/source/interrupt_state.h"
#include "collect/source/operations.h"
#include "collect/source/runtime_walker.h"
#include "collect/source/slice_pool.h"

namespace pmc::source {
namespace {

Mode mode_from_module(std::uint8_t mode) {
  if (mode == PMCS_MODE_USER) return Mode::user;
  return mode == PMCS_MODE_GUEST ? Mode::guest : Mode::kernel;
}

Context context_from_module(std::uint8_t context) {
  switch (context) {
    case PMCS_CONTEXT_TASK:
      return Context::task;
    case PMCS_CONTEXT_SOFTIRQ:
      return Context::softirq;
    case PMCS_CONTEXT_HARDIRQ:
      return Context::hardirq;
    case PMCS_CONTEXT_IDLE:
      return Context::idle;
    default:
      return Context::unknown;
  }
}

std::vector<std::uint64_t> take_frames(ByteCursor& fields, std::size_t count) {
  std::vector<std::uint64_t> frames(std::min(count, fields.left() / sizeof(std::uint64_t)));
  std::ranges::copy(fields.take_bytes(std::span(frames).size_bytes()),
                    std::as_writable_bytes(std::span(frames)).data());
  return frames;
}

/// As a slice that has no stack.
void decode_link(const pmcs_user_link& link, SampledStack& stack) {
  pmcs_registers registers{.known = PMCS_REGISTER_BIT(PMCS_ARM64_FP) | PMCS_REGISTER_BIT(PMCS_ARM64_LINK) |
                                    PMCS_REGISTER_BIT(PMCS_ARM64_SP)};
  registers.value[PMCS_ARM64_FP] = link.fp;
  registers.value[PMCS_ARM64_LINK] = link.link;
  registers.value[PMCS_ARM64_SP] = link.sp;
  const ByteSpan bytes = std::as_bytes(std::span(&registers, 1));
  stack.slice.assign(bytes.begin(), bytes.end());
}

void decode_top(const pmcs_user_top& top, SampledStack& stack) {
  pmcs_registers registers{.known = PMCS_REGISTER_BIT(PMCS_X86_FP) | PMCS_REGISTER_BIT(PMCS_X86_SP)};
  registers.value[PMCS_X86_FP] = top.fp;
  registers.value[PMCS_X86_SP] = top.sp;
  registers.flags = top.flags;
  for (const ByteSpan part :
       {ByteSpan(std::as_bytes(std::span(&registers, 1))), ByteSpan(std::as_bytes(std::span(top.words)))})
    stack.slice.insert(stack.slice.end(), part.begin(), part.end());
}

void decode_stack(std::uint16_t type, ByteCursor fields, SampledStack& stack) {
  if (type == PMCS_SECTION_KERNEL_FRAMES) {
    const auto head = fields.take<pmcs_kernel_frames>();
    stack.kernel = take_frames(fields, head.count);
    stack.kernel_cut = head.end != PMCS_END_WHOLE;
  } else if (type == PMCS_SECTION_USER_FRAMES) {
    const auto head = fields.take<pmcs_user_frames>();
    stack.user = take_frames(fields, head.count);
    stack.end = head.end == PMCS_END_WHOLE ? SampledStack::End::whole : SampledStack::End::cut;
    stack.generation = head.generation;
    stack.start_time = head.key.start_time;
    stack.exec_id = head.key.exec_id;
  } else if (type == PMCS_SECTION_USER_LINK) {
    decode_link(fields.take<pmcs_user_link>(), stack);
  } else if (type == PMCS_SECTION_USER_TOP) {
    decode_top(fields.take<pmcs_user_top>(), stack);
  } else if (type == PMCS_SECTION_RUNTIME_FRAMES) {
    stack.runtime = decode_runtime_frames(fields);
  } else if (fields.left() >= sizeof(pmcs_user_slice)) {
    fields.take<pmcs_section>();
    reserve_slice(stack, fields.left());
    stack.slice.assign(fields.rest().begin(), fields.rest().end());
    stack.end = SampledStack::End::slice;
  }
}

void decode_module_branches(ByteCursor fields, Sample& sample) {
  fields.take<pmcs_section>();
  while (fields.left() >= sizeof(pmcs_branch)) {
    const auto [from, to, flags] = fields.take<pmcs_branch>();
    const auto branch =
        branch_from(from, to, (flags & PMCS_BRANCH_MISPREDICTED) != 0, (flags & PMCS_BRANCH_PREDICTED) != 0);
    if (branch) sample.operations.push_back(*branch);
  }
}

void decode_module_load(ByteCursor fields, Sample& sample) {
  const auto raw = fields.take<pmcs_load>();
  const auto load = load_from(sample.pc, raw.address, raw.source, static_cast<std::uint32_t>(raw.latency));
  if (load && fields.ok()) sample.operations.push_back(*load);
}

static_assert(PMCS_SAMPLE_IRQS_OFF == kInterruptsOff && PMCS_SAMPLE_PREEMPT_OFF == kPreemptionOff);

}  // namespace

void KmodDecoder::decode(ByteSpan ring, std::uint64_t tail, std::uint64_t head,
                         std::vector<Record>& records) {
  while (tail != head) {
    const ByteSpan rest = ring.subspan(tail & (ring.size() - 1));
    const auto header = ByteCursor(rest).take<pmcs_record>();
    if (header.size < sizeof header || header.size > rest.size() || header.size > head - tail) return;
    if (header.type == PMCS_RECORD_SAMPLE) decode_sample(rest.first(header.size), records);
    tail += header.size;
  }
}

void KmodDecoder::decode_sample(ByteSpan record, std::vector<Record>& records) {
  ByteCursor fields(record);
  const auto raw = fields.take<pmcs_sample>();
  const bool is_wait = raw.event == PMCS_WAIT_EVENT && waits_ != nullptr;
  if (!fields.ok() || (raw.event >= last_values_.size() && !is_wait)) return;
  pmcs_wait wait{};
  Sample sample{.time = static_cast<Nanos>(raw.time),
                .tsc = raw.tsc,
                .sequence = raw.sequence,
                .pc = raw.pc,
                .weight = raw.weight,
                .cgroup = raw.cgroup_id,
                .pid = raw.pid,
                .tid = raw.tid,
                .cpu = raw.cpu,
                .event = raw.event,
                .mode = mode_from_module(raw.mode),
                .context = context_from_module(raw.context),
                .flags = static_cast<std::uint8_t>(raw.flags & (kInterruptsOff | kPreemptionOff))};

  ByteCursor sections(record);
  sections.take_bytes(raw.header.sections);
  while (sections.left() > 0) {
    const auto section = ByteCursor(sections).take<pmcs_section>();
    if (section.size < sizeof section) break;
    const ByteCursor whole(sections.take_bytes(section.size));
    if (section.type == PMCS_SECTION_VALUES) {
      decode_values(whole, sample);
    } else if (section.type == PMCS_SECTION_BRANCHES) {
      decode_module_branches(whole, sample);
    } else if (section.type == PMCS_SECTION_WAIT) {
      wait = ByteCursor(whole).take<pmcs_wait>();
    } else if (section.type == PMCS_SECTION_LOAD) {
      decode_module_load(whole, sample);
    } else if (section.type >= PMCS_SECTION_KERNEL_FRAMES && section.type <= PMCS_SECTION_RUNTIME_FRAMES) {
      if (!sample.stack) sample.stack = make_stack();
      decode_stack(section.type, whole, *sample.stack);
    }
  }
  if (is_wait) {
    waits_->push_back({std::move(sample), wait, true});
  } else {
    if ((precise_ >> raw.event & 1U) != 0) mark_stack_as_later(sample);
    records.emplace_back(std::move(sample));
  }
}

void KmodDecoder::decode_values(ByteCursor fields, Sample& sample) {
  const std::uint64_t counting = fields.take<pmcs_values>().events;
  sample.counters.assign(last_values_.size(), 0);
  for (std::size_t event = 0; event < last_values_.size(); ++event) {
    if ((counting >> event & 1U) == 0) continue;
    const auto total = fields.take<std::uint64_t>();
    sample.counters[event] = total - std::exchange(last_values_[event], total);
  }
}

}  // namespace pmc::source
