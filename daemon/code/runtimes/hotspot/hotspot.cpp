// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/runtimes/hotspot/hotspot.h"

#include <bit>
// It needs the reader above.
#include <pmcsample/hotspot_step.h>

namespace pmc::runtimes::hotspot {
namespace {

constexpr const char* kStubs = "java-stubs";

class HotSpot final : public Runtime {
 public:
  [[nodiscard]] const Traits& traits() const override {
    static constexpr Traits kTraits{PMCS_RUNTIME_HOTSPOT, "Java", "[java]", kStubs, "[Java code]", true};
    return kTraits;
  }

  [[nodiscard]] bool is_its_file(std::string_view name) const override {
    return name.starts_with("libjvm.so");
  }
  [[nodiscard]] bool is_plumbing(const Module& module, std::string_view /*function*/) const override {
    if (module.kind == ModuleKind::jit) return module.identity == kStubs;
    return module.kind == ModuleKind::file && is_its_file(module.name);
  }

  [[nodiscard]] const char* mark() const override { return "gHotSpotVMStructs"; }
  Recognition recognise(Program& program) const override { return hotspot::recognise(program); }
  Attachment attach(const Recognition& file, std::uint64_t bias, Memory& memory) const override {
    return hotspot::attach(file, bias, memory);
  }
  std::unique_ptr<CodeReader> reader(const pmcs_runtime& layout, std::string_view facts,
                                     Memory& memory) const override {
    return make_reader(layout.hotspot, unpack<Facts>(facts), memory);
  }

  [[nodiscard]] bool owns(const pmcs_runtime& layout, std::uint64_t address) const override {
    return pmcs_hotspot_owns(&layout.hotspot, address);
  }

  void list_suspects(const pmcs_runtime& layout, const pmcs_registers& registers, MemoryCopy& stack,
                     std::vector<pmcs_runtime_frame>& suspects) const override {
    const pmcs_hotspot_walk first = pmcs_hotspot_begin(&registers);
    if (owns(layout, pmcs_hotspot_address(&first)))
      suspects.push_back({.code = pmcs_hotspot_address(&first)});
    const std::uint64_t start = stack.span().start;
    const ByteSpan bytes = stack.copy();
    const auto word_at = [&](std::size_t index) {
      return ByteCursor(bytes.subspan(8 * index)).take<std::uint64_t>();
    };
    const Span cache = span_of(layout.hotspot);
    for (std::size_t index = 0; index < bytes.size() / 8; ++index) {
      if (!cache.contains(word_at(index))) continue;
      suspects.push_back({.code = word_at(index) - 1});
      // An interpreted frame has its caller's stack pointer two words below its return address.
      if (index < PMCS_HOTSPOT_CALLER_PC) continue;
      const std::size_t frame = index - PMCS_HOTSPOT_CALLER_PC;
      const std::uint64_t method = word_at(frame + PMCS_HOTSPOT_METHOD);
      if (word_at(frame + PMCS_HOTSPOT_CALLER_SP) - (start + 8 * index) < PMCS_HOTSPOT_LONGEST_METHOD &&
          method % 8 == 0 && method > UINT32_MAX / 2 && !stack.span().contains(method))
        suspects.push_back({.code = method, .variant = PMCS_HOTSPOT_INTERPRETED});
    }
  }

  bool walk(const pmcs_runtime& layout, const FindRule& find, MemoryCopy& stack, pmcs_registers& registers,
            std::size_t room, std::vector<std::uint64_t>& native,
            std::vector<pmcs_runtime_frame>& frames) const override {
    pmcs_hotspot_walk java = pmcs_hotspot_begin(&registers);
    for (; room > 0; --room) {
      const std::uint64_t address = native.emplace_back(pmcs_hotspot_address(&java));
      pmcs_runtime_frame& frame = frames.emplace_back(pmcs_runtime_frame{.code = address});
      const std::optional<StepRule> rule = find(frame);
      if (!rule) return false;
      auto site = std::bit_cast<pmcs_hotspot_site>(*rule);
      site.tag = 0;  // It was read later than the sample was taken.
      if (!pmcs_hotspot_step(&stack, &layout.hotspot, &site, &java, &frame)) return false;
      if (!owns(layout, pmcs_hotspot_address(&java))) {
        pmcs_hotspot_leave(&java, &registers);
        return true;
      }
    }
    return false;
  }

  bool interleave(const pmcs_runtime& layout, const TwoStacks& stacks,
                  std::vector<Slot>& slots) const override {
    std::size_t next = 0;
    for (std::size_t index = 0; index < stacks.native.size(); ++index) {
      if (!owns(layout, stacks.native[index])) {
        slots.push_back({Slot::Kind::native, index});
        continue;
      }
      if (next == stacks.frames.size()) {
        if (index == 0) slots.push_back({Slot::Kind::native, index});
        return false;
      }
      slots.push_back({Slot::Kind::runtime, next++});
      if (index + 1 == stacks.native.size() || !owns(layout, stacks.native[index + 1]))
        slots.push_back({Slot::Kind::host});
    }
    return true;
  }

 private:
  /// The heaps are parts of one reservation.
  static Span span_of(const pmcs_hotspot_layout& layout) {
    Span all{UINT64_MAX, 0};
    for (const pmcs_hotspot_heap& heap : layout.heaps) {
      if (heap.start < heap.end)
        all = {std::min<std::uint64_t>(all.start, heap.start), std::max<std::uint64_t>(all.end, heap.end)};
    }
    return all;
  }
};

}  // namespace

const Runtime& runtime() {
  static const HotSpot instance;
  return instance;
}

}  // namespace pmc::runtimes::hotspot
