// SPDX-License-Identifier: GPL-2.0-or-later
// Any bytes as a runtime's layout, and as the memory of its process.
#include <cstdlib>

#include "code/runtimes/cpython/cpython.h"
#include "code/runtimes/hotspot/hotspot.h"
#include "code/runtimes/requests.h"
// It needs the reader above.
#include <pmcsample/cpython_step.h>

namespace {

using namespace pmc;            // NOLINT(*-using-namespace)
using namespace pmc::runtimes;  // NOLINT(*-using-namespace)

std::vector<pmcs_runtime_frame> walk_python(const pmcs_cpython_layout& layout, Memory& memory) {
  std::vector<pmcs_runtime_frame> frames;
  pmcs_cpython_walk walk{};
  pmcs_cpython_begin(&memory, &layout, 8, &walk);
  for (int steps = 0; steps < 8 && walk.frame != 0; ++steps) {
    if (pmcs_cpython_step(&memory, &layout, &walk, &frames.emplace_back()) == PMCS_CPYTHON_BROKEN) break;
  }
  return frames;
}

std::vector<pmcs_runtime_frame> walk_java(const Runtime& runtime, const pmcs_runtime& layout,
                                          CodeReader& reader, MemoryCopy& memory) {
  constexpr std::size_t kRoom = 8;
  pmcs_registers registers{.pc = memory.get(0), .known = UINT32_MAX};
  for (std::size_t number = 0; number < 16; ++number)
    std::span(registers.value)[number] = memory.get<std::uint16_t>(2 * number);
  std::vector<pmcs_runtime_frame> frames;
  runtime.list_suspects(layout, registers, memory, frames);
  frames.resize(std::min(frames.size(), kRoom));
  const auto find = [&](const pmcs_runtime_frame& frame) {
    reader.tag_of(frame);
    return reader.describe(frame, [](const SourceFunction&) { return 0U; }).value_or(Answer()).rule;
  };
  std::vector<std::uint64_t> native;
  runtime.walk(layout, find, memory, registers, kRoom, native, frames);
  if (native.size() > kRoom) std::abort();
  return frames;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data,
                                      std::size_t size) {  // NOLINT(readability-identifier-naming)
  const std::string_view input(data, size);
  ByteCursor cursor(input);
  const auto layout = cursor.take<pmcs_runtime>();
  const std::string facts(cursor.take_text(sizeof(hotspot::Facts)));
  MemoryCopy memory(0, cursor.rest());
  for (const unsigned minor : {9U, 10U, 11U}) {
    if (!std::ranges::is_sorted(cpython::decode_lines(input, 1, minor).rows, {}, &LineRow::position))
      std::abort();
  }
  std::ignore = hotspot::method_name(input.substr(0, 40), "f", input.substr(size / 2, 60));
  const Runtime* runtime = runtime_of_kind(layout.kind);
  if (runtime == nullptr) return 0;
  const code::AttachRequest attaching{{}, {.kind = layout.kind, .facts = facts}};
  if (!attaching.accepts(runtime->attach(attaching.file, 0, memory))) std::abort();

  const auto reader = runtime->reader(layout, facts, memory);
  code::RuntimeNamesRequest naming{.questions = {{}}};
  for (const pmcs_runtime_frame& frame : layout.kind == PMCS_RUNTIME_CPYTHON
                                             ? walk_python(layout.cpython, memory)
                                             : walk_java(*runtime, layout, *reader, memory))
    naming.questions.push_back({frame});
  // The daemon kills a worker whose reply it does not accept.
  if (!naming.accepts(answer(*runtime->reader(layout, facts, memory), memory, naming.questions)))
    std::abort();
  return 0;
}
