// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/runtimes/cpython/cpython.h"

#include <algorithm>
#include <utility>

namespace pmc::runtimes::cpython {
namespace {

bool in_evaluator(const TwoStacks& stacks, std::size_t index) {
  return std::ranges::any_of(stacks.evaluator,
                             [&](const Span& part) { return part.contains(stacks.native[index]); });
}

/// The calls of the evaluator whose frames the thread's chain should have.
struct Evaluations {
  std::size_t count = 0;
  bool in_greenlet = false;  ///< Its chain ends where it began, though its parent's calls are on the stack.
};

Evaluations count_evaluations(const TwoStacks& stacks) {
  Evaluations found;
  for (std::size_t index = 0; index < stacks.native.size(); ++index) {
    found.in_greenlet =
        found.count > 0 && stacks.file_of(index).find("/_greenlet.") != std::string_view::npos;
    if (found.in_greenlet) break;
    found.count += in_evaluator(stacks, index) ? 1 : 0;
  }
  return found;
}

class CPython final : public Runtime {
 public:
  [[nodiscard]] const Traits& traits() const override {
    static constexpr Traits kTraits{.kind = PMCS_RUNTIME_CPYTHON, .language = "Python", .module = "[python]"};
    return kTraits;
  }

  [[nodiscard]] bool is_its_file(std::string_view name) const override {
    if (name.starts_with("lib")) name.remove_prefix(3);
    constexpr std::string_view kStem = "python";
    return name == kStem || name.starts_with("python2") || name.starts_with("python3");
  }

  [[nodiscard]] bool is_plumbing(const Module& module, std::string_view function) const override {
    if (module.kind == ModuleKind::jit) return function.starts_with("py::");  // The trampolines of -X perf.
    // A program that has the interpreter linked in is more than that, so there only its calls are folded.
    constexpr std::array kCalls{"_PyEval_",      "PyEval_",      "_PyFunction_",  "_PyObject_",
                                "PyObject_Call", "PyObject_Vec", "_PyVectorcall", "_TAIL_CALL_"};
    return module.kind == ModuleKind::file &&
           (is_its_file(module.name) ||
            std::ranges::any_of(kCalls, [&](const char* start) { return function.starts_with(start); }));
  }

  [[nodiscard]] const char* mark() const override { return "_PyEval_EvalFrameDefault"; }
  Recognition recognise(Program& program) const override { return cpython::recognise(program); }
  Attachment attach(const Recognition& file, std::uint64_t bias, Memory& memory) const override {
    return cpython::attach(file, bias, memory);
  }
  std::unique_ptr<CodeReader> reader(const pmcs_runtime& layout, std::string_view facts,
                                     Memory& memory) const override {
    return make_reader(layout.cpython, unpack<Facts>(facts), memory);
  }

  bool interleave(const pmcs_runtime& /*layout*/, const TwoStacks& stacks,
                  std::vector<Slot>& slots) const override {
    const Evaluations evaluations = count_evaluations(stacks);
    const bool counts_agree_outwards =
        stacks.frames_are_whole && (stacks.native_is_whole || evaluations.in_greenlet);
    // The innermost call may not have linked its first frame yet, or have unlinked it already.
    bool skips = counts_agree_outwards && evaluations.count == stacks.calls + 1;
    const bool agrees = skips || evaluations.count == stacks.calls;
    std::size_t next = 0;
    std::size_t call = 0;
    for (std::size_t index = 0; index < stacks.native.size(); ++index) {
      if (in_evaluator(stacks, index) && !std::exchange(skips, false)) {
        for (; next < stacks.frames.size() && stacks.frames[next].call <= call; ++next)
          slots.push_back({Slot::Kind::runtime, next});
        ++call;
      }
      slots.push_back({Slot::Kind::native, index});
    }
    // Where the native walk has failed, the rest of the chain still tells who called.
    if (!stacks.native_is_whole && next < stacks.frames.size()) {
      const std::string_view last = stacks.native.empty() ? "" : stacks.file_of(stacks.native.size() - 1);
      if (runtime_likely_in(last) != this) slots.push_back({Slot::Kind::lost});
      for (; next < stacks.frames.size(); ++next) slots.push_back({Slot::Kind::runtime, next});
    }
    return evaluations.count == 0 ? stacks.frames.empty() : stacks.frames_are_whole && agrees;
  }
};

}  // namespace

const Runtime& runtime() {
  static const CPython instance;
  return instance;
}

}  // namespace pmc::runtimes::cpython
