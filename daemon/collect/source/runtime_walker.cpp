// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/source/runtime_walker.h"

#include <algorithm>

namespace pmc::source {

RuntimeStack decode_runtime_frames(ByteCursor section) {
  const auto head = section.take<pmcs_runtime_frames>();
  const ByteSpan frames = section.take_bytes(head.count * sizeof(pmcs_runtime_frame));
  return {head.kind, section.ok() && head.end == PMCS_END_WHOLE, head.calls, {frames.begin(), frames.end()}};
}

}  // namespace pmc::source
