// SPDX-License-Identifier: GPL-2.0-or-later
// Which CPython a file holds, where its structures keep their fields, and how a thread finds its state.
#include <fmt/core.h>

#include <algorithm>

#include "code/runtimes/cpython/cpython.h"
#include "code/unwind/machine.h"

namespace pmc::runtimes::cpython {
namespace {

constexpr unsigned kOldestMinor = 9;
constexpr unsigned kNewestMinor = 15;
/// From this one on, _PyRuntime begins with a table of offsets.
constexpr unsigned kFirstWithOffsets = 13;
/// From this one on, a thread keeps its state in thread-local variables alone.
constexpr unsigned kFirstWithoutKey = 15;

// Where the C libraries of x86-64 keep the values of pthread_setspecific(), from the thread pointer.
constexpr std::int32_t kGlibcFirstValues = 0x310;
constexpr std::int32_t kGlibcBlocks = 0x510;
constexpr std::int32_t kGlibcKeysInBlock = 32;
constexpr std::int32_t kMuslValues = 0x80;
constexpr std::int32_t kMostKeys = 128;

pmcs_thread_slot slot_of_key(std::int32_t key, bool uses_glibc) {
  if (!uses_glibc) return {kMuslValues, 8 * key};
  const std::int32_t in_block = 16 * (key % kGlibcKeysInBlock) + 8;  // A sequence number comes first.
  if (key < kGlibcKeysInBlock) return {0, kGlibcFirstValues + in_block};
  return {kGlibcBlocks + 8 * (key / kGlibcKeysInBlock), in_block};
}

/// These releases no longer change. It also gives the offset of the key of threads' states in _PyRuntime.
std::pair<pmcs_cpython_layout, std::uint64_t> fixed_layout(unsigned minor) {
  pmcs_cpython_layout layout{.code_type_pointer = 8, .text_length = 16, .text_kind_shift = 2};
  layout.text_ascii = minor < 12 ? 48 : 40;
  layout.text_compact = minor < 12 ? 72 : 56;
  if (minor < 11) {
    layout.index_shift = minor == 9 ? 0 : 1;
    layout.thread_frame = layout.frame_previous = 24;
    layout.frame_code = 32;
    layout.frame_position = minor == 9 ? 104 : 96;
    layout.code_first_line = 40;
    layout.code_size = 48;
    layout.code_file = 104;
    layout.code_name = 112;
    layout.code_line_table = 120;
    return {layout, 584};
  }
  const bool is_11 = minor == 11;
  layout.entry = is_11 ? PMCS_CPYTHON_IS_ENTRY : PMCS_CPYTHON_ENTRY_FRAME;
  layout.has_cframe = 1;
  layout.thread_frame = layout.frame_position = 56;
  layout.cframe_frame = is_11 ? 8 : 0;
  layout.frame_previous = is_11 ? 48 : 8;
  layout.frame_code = is_11 ? 32 : 0;
  layout.frame_mark = is_11 ? 68 : 70;
  layout.code_size = 16;
  layout.code_first_line = is_11 ? 72 : 68;
  layout.code_file = 112;
  layout.code_name = 128;
  layout.code_line_table = 136;
  layout.code_bytecode = is_11 ? 184 : 192;
  return {layout, is_11 ? 592 : 1544};
}

/// Where _Py_DebugOffsets has each group of offsets. That differs between minor versions.
struct OffsetPlaces {
  std::uint64_t thread_next, thread_frame, thread_id, frame, frame_owner, code_file, code_bytecode,
      object_type, bytes_size, text;
};
constexpr std::array<OffsetPlaces, kNewestMinor - kFirstWithOffsets + 1> kOffsetPlaces{{
    {168, 184, 192, 232, 264, 280, 344, 360, 520, 544},
    {192, 208, 216, 256, 288, 320, 384, 408, 600, 624},
    {192, 208, 240, 320, 352, 384, 448, 472, 696, 720},
}};
constexpr std::uint64_t kFreeThreadedPlace = 16;
constexpr std::uint64_t kInterpretersPlace = 40;
constexpr std::uint64_t kThreadsPlace = 72;

/// Nothing if the table is not as it is known to be.
std::optional<pmcs_cpython_layout> described_layout(const Facts& facts, Memory& memory) {
  const OffsetPlaces& places = kOffsetPlaces.at(facts.minor - kFirstWithOffsets);
  bool fits = memory.bytes(facts.runtime_state, 8) == "xdebugpy";
  const auto offset_at = [&](std::uint64_t place) {
    const std::uint64_t offset = memory.get(facts.runtime_state + place);
    fits = fits && offset < UINT8_MAX - 8;
    return static_cast<std::uint8_t>(offset);
  };
  const bool has_copies = facts.minor >= 14 && memory.get(facts.runtime_state + kFreeThreadedPlace) != 0;
  pmcs_cpython_layout layout{
      .entry = static_cast<__u8>(facts.minor >= 15 ? PMCS_CPYTHON_BASE_FRAME : PMCS_CPYTHON_ENTRY_FRAME),
      .thread_frame = offset_at(places.thread_frame),
      .frame_previous = offset_at(places.frame),
      .frame_code = offset_at(places.frame + 8),
      .frame_position = offset_at(places.frame + 16),
      .frame_mark = offset_at(places.frame_owner),
      .frame_copy = has_copies ? offset_at(places.frame_owner + 16) : __u8{0},
      .code_type_pointer = offset_at(places.object_type),
      .code_size = offset_at(places.bytes_size),
      .code_name = offset_at(places.code_file + 16),
      .code_file = offset_at(places.code_file),
      .code_first_line = offset_at(places.code_file + 32),
      .code_line_table = offset_at(places.code_file + 24),
      .code_copies = has_copies ? offset_at(places.code_bytecode + 8) : __u8{0},
      .code_bytecode = offset_at(places.code_bytecode),
      .text_length = offset_at(places.text + 8),
      .text_kind_shift = static_cast<__u8>(has_copies ? 8 : 2),  // There, `interned` is a byte of its own.
      .text_ascii = offset_at(places.text + 16)};
  layout.text_compact = layout.text_ascii + 16;
  fits = fits && offset_at(places.text) == layout.text_length + 16 &&
         layout.code_name == layout.code_file + 16 && layout.code_line_table == layout.code_name + 8 &&
         layout.code_size == layout.code_type_pointer + 8;
  return fits ? std::optional(layout) : std::nullopt;
}

/// No table tells where threads keep their states, so this looks where one of them has its own. It returns
/// false until there is such a thread.
bool find_slots(const Facts& facts, Memory& memory, pmcs_cpython_layout& layout) {
  constexpr int kMostThreads = 64;
  constexpr std::int32_t kMostThreadLocalBytes = 32768;
  const OffsetPlaces& places = kOffsetPlaces.at(facts.minor - kFirstWithOffsets);
  const auto field = [&](std::uint64_t object, std::uint64_t place) {
    return object != 0 ? memory.get(object + memory.get(facts.runtime_state + place)) : 0;
  };
  std::uint64_t state = field(field(facts.runtime_state, kInterpretersPlace), kThreadsPlace);
  for (int threads = 0; state != 0 && threads < kMostThreads;
       ++threads, state = field(state, places.thread_next)) {
    const std::uint64_t thread_pointer = field(state, places.thread_id);
    std::vector<pmcs_thread_slot> found;
    const auto try_slot = [&](pmcs_thread_slot slot) {
      const std::uint64_t base = slot.table != 0 ? memory.get(thread_pointer + slot.table) : thread_pointer;
      if (found.size() < PMCS_CPYTHON_SLOTS && memory.get(base + slot.offset) == state) found.push_back(slot);
    };
    // Of the two variables, one is cleared while the thread has let go of the interpreter.
    if (facts.minor >= kFirstWithoutKey) {
      for (std::int32_t offset = -8; offset >= -kMostThreadLocalBytes; offset -= 8) try_slot({0, offset});
    } else {
      for (std::int32_t key = 0; key < kMostKeys && found.empty(); ++key)
        try_slot(slot_of_key(key, facts.uses_glibc != 0));
    }
    if (found.empty()) continue;
    std::ranges::copy(found, std::begin(layout.slots));
    return true;
  }
  return false;
}

void set_sizes(pmcs_cpython_layout& layout) {
  const auto past = [](std::initializer_list<__u8> offsets) {
    return static_cast<__u8>(std::max(offsets) / 8 * 8 + 8);
  };
  layout.frame_bytes = past({layout.frame_previous, layout.frame_code, layout.frame_position,
                             layout.frame_mark, layout.frame_copy});
  layout.code_bytes = past({layout.code_name, layout.code_line_table, layout.code_copies});
}

std::string unknown_python(const std::string& version) {
  return fmt::format("Python frames are missing for {}; pmcsample knows the releases of CPython 3.{} to 3.{}",
                     version, kOldestMinor, kNewestMinor);
}

}  // namespace

Recognition recognise(Program& program) {
  Recognition found{.kind = PMCS_RUNTIME_CPYTHON};
  const std::optional<Span> evaluator = program.symbol("_PyEval_EvalFrameDefault");
  const std::optional<Span> state = program.symbol("_PyRuntime");
  const std::optional<Span> code_type = program.symbol("PyCode_Type");
  Facts facts{.uses_glibc = program.links_to("libc.so.6") ? 1U : 0U};
  std::string name = "a Python older than 3.9";
  // Before 3.11 there is no version to read, but each added to the stable interface.
  if (const std::optional<Span> at = program.symbol("Py_Version")) {
    constexpr std::uint32_t kReleaseCandidate = 0xC;
    const auto version = unpack<std::uint32_t>(program.bytes(at->start, sizeof(std::uint32_t)));
    const bool is_frozen = (version >> 4U & 0xFU) >= kReleaseCandidate;
    name = fmt::format("{}Python {}.{}", is_frozen ? "" : "a pre-release of ", version >> 24U,
                       version >> 16U & 0xFFU);
    facts.minor = version >> 24U == 3 && is_frozen ? version >> 16U & 0xFFU : 0;
  } else if (program.symbol("PyFrame_GetCode")) {
    facts.minor = program.symbol("PyIter_Send") ? 10 : 9;
  }
  if (facts.minor < kOldestMinor || facts.minor > kNewestMinor || !evaluator || !state || !code_type) {
    found.problem = unknown_python(name);
  } else if (unwind::kThisMachine.is_arm64()) {
    found.problem = "Python frames are missing; pmcsample walks them on x86-64 only";
  } else {
    facts.runtime_state = state->start;
    facts.code_type = code_type->start;
    found.facts = pack(facts);
    found.evaluator = program.parts_of(*evaluator);
  }
  return found;
}

Attachment attach(const Recognition& file, std::uint64_t bias, Memory& memory) {
  auto facts = unpack<Facts>(file.facts);
  facts.runtime_state += bias;
  facts.code_type += bias;
  const std::string unknown = unknown_python(fmt::format("this build of Python 3.{}", facts.minor));
  if (facts.minor < kOldestMinor || facts.minor > kNewestMinor) return {.problem = unknown};
  pmcs_runtime runtime{.kind = PMCS_RUNTIME_CPYTHON};
  pmcs_cpython_layout layout{};
  if (facts.minor < kFirstWithOffsets) {
    std::uint64_t key_at = 0;
    std::tie(layout, key_at) = fixed_layout(facts.minor);
    const auto [is_made, key] = memory.get<std::array<std::int32_t, 2>>(facts.runtime_state + key_at);
    if (is_made == 0) return {};
    if (is_made != 1 || key < 0 || key >= kMostKeys) return {.problem = unknown};
    layout.slots[0] = slot_of_key(key, facts.uses_glibc != 0);
  } else {
    if (memory.get(facts.runtime_state) == 0) return {};  // The loader has yet to map its data.
    const std::optional<pmcs_cpython_layout> described = described_layout(facts, memory);
    if (!described) return {.problem = unknown};
    layout = *described;
    if (!find_slots(facts, memory, layout)) return {};
  }
  layout.code_type = facts.code_type;
  set_sizes(layout);
  runtime.cpython = layout;
  return {.layout = pack(runtime), .facts = pack(facts)};
}

}  // namespace pmc::runtimes::cpython
