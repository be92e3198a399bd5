// SPDX-License-Identifier: GPL-2.0-or-later
#include "source/kmod_decode.h"

#include <pmcsample/abi.h>

#include <utility>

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

static_assert(PMCS_SAMPLE_IRQS_OFF == kInterruptsOff && PMCS_SAMPLE_PREEMPT_OFF == kPreemptionOff);

}  // namespace

void KmodDecoder::decode(Bytes ring, std::uint64_t tail, std::uint64_t head, std::vector<Record>& records) {
  while (tail != head) {
    const Bytes rest = ring.subspan(tail & (ring.size() - 1));
    const auto header = Cursor(rest).take<pmcs_record>();
    if (header.size < sizeof header || header.size > rest.size() || header.size > head - tail) return;
    if (header.type == PMCS_RECORD_SAMPLE) decode_sample(rest.first(header.size), records);
    tail += header.size;
  }
}

void KmodDecoder::decode_sample(Bytes record, std::vector<Record>& records) {
  Cursor fields(record);
  const auto raw = fields.take<pmcs_sample>();
  if (!fields.ok() || raw.event >= last_values_.size()) return;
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

  Cursor sections(record);
  sections.take_bytes(raw.header.sections);
  while (sections.left() > 0) {
    const auto section = sections.take<pmcs_section>();
    if (section.size < sizeof section) break;
    const Cursor body(sections.take_bytes(section.size - sizeof section));
    if (section.type == PMCS_SECTION_VALUES) decode_values(body, sample);
  }
  records.emplace_back(std::move(sample));
}

void KmodDecoder::decode_values(Cursor fields, Sample& sample) {
  const auto counting = fields.take<std::uint64_t>();
  sample.counters.assign(last_values_.size(), 0);
  for (std::size_t event = 0; event < last_values_.size(); ++event) {
    if ((counting >> event & 1U) == 0) continue;
    const auto total = fields.take<std::uint64_t>();
    sample.counters[event] = total - std::exchange(last_values_[event], total);
  }
}

}  // namespace pmc::source
