// SPDX-License-Identifier: GPL-2.0-or-later
// What walks the frames of language runtimes at the moment of a sample: the module, or a BPF program.
#pragma once

#include <pmcsample/runtimes.h>

#include <cstdint>
#include <string>

#include "base/byte_cursor.h"
#include "base/model/record.h"

namespace pmc::source {

/// Any thread may call, also when the source is gone.
class RuntimeWalker : NonCopyable {
 public:
  virtual ~RuntimeWalker() = default;

  /// Makes it ready for a kind of runtime, which may take a while. Returns why it cannot be, as "since CAUSE;
  /// REMEDY", or nothing.
  virtual std::string prepare(pmcs_runtime_kind /*kind*/) { return {}; }
  /// As PMCS_IOC_SET_RUNTIME. Returns false if there is no room.
  virtual bool set(std::uint64_t start_stack, const pmcs_runtime& runtime) = 0;
};

/// Takes a PMCS_SECTION_RUNTIME_FRAMES.
RuntimeStack decode_runtime_frames(ByteCursor section);

}  // namespace pmc::source
