// SPDX-License-Identifier: GPL-2.0-or-later
// The kernel's perf records, in the layouts that we ask for.
#pragma once

#include <linux/perf_event.h>

#include <optional>

#include "base/byte_cursor.h"
#include "base/model/record.h"

namespace pmc::source {

/// The sample_type of the side-band event.
inline constexpr std::uint64_t kSidebandFields = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;

/// The fields that every sample has. The identifier comes first, and tells which others follow.
inline constexpr std::uint64_t kSampleFields =
    PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;

/// What read() gives, and a sample with PERF_SAMPLE_READ holds.
struct PerfReading {
  std::uint64_t enabled = 0;
  std::uint64_t running = 0;
  std::uint64_t lost = 0;
};

/// Takes a reading, and appends its counts to `values`.
PerfReading decode_reading(ByteCursor& fields, std::uint64_t read_format, std::vector<std::uint64_t>& values);

/// How far a count has advanced. x86's driver can add its counter's range, or half of that: when PEBS resets
/// a counter just after a read, and when a throttled event is read from a counter that another has taken.
/// Such a leap is left out. Nothing is known of an advance that is then negative.
std::optional<std::uint64_t> count_advance(std::uint64_t from, std::uint64_t to);

/// Nothing for a record of another kind, or one that is cut short.
std::optional<Record> decode_sideband(const perf_event_header& header, ByteSpan body);

/// Decodes what follows the identifier. `counters` are as the kernel gave them: running totals. `raw`
/// gets what PERF_SAMPLE_RAW holds.
std::optional<Sample> decode_perf_sample(const perf_event_header& header, ByteCursor fields,
                                         const perf_event_attr& attributes, ByteSpan* raw = nullptr);

}  // namespace pmc::source
