// SPDX-License-Identifier: GPL-2.0-or-later
// The daemon's side of python.bpf.h, for any object that includes it.
#pragma once

#include <pmcsample/runtimes.h>

#include <optional>

#include "base/byte_cursor.h"
#include "base/model/record.h"
#include "collect/bpf/object.h"

namespace pmc::bpf {

/// The event through which a program writes frames on one CPU.
struct FrameOutput {
  os::Fd event;
  std::uint64_t id = 0;
};

/// It writes to the ring of `sampled`, which is an event on that CPU. Nothing, with errno set, on failure.
std::optional<FrameOutput> open_frame_output(const Object& object, int sampled, unsigned cpu);

/// As RuntimeWalker::set(). Without an object, only other runtimes than Python succeed.
bool set_layout(const Object* object, std::uint64_t start_stack, const pmcs_runtime& runtime);

struct WalkedFrames {
  RuntimeStack stack;
  Nanos took = 0;
};

/// Takes what follows the identifier in a sample of such an event.
WalkedFrames decode_frame_output(ByteCursor fields);

}  // namespace pmc::bpf
