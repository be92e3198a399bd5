// SPDX-License-Identifier: GPL-2.0-or-later
// What a scan of the history shows to its visitor. Names live as long as the History; a hit, its
// thread and its callers last only for the call.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/model/stored.h"

namespace pmc::store {
struct StoredOperation;
}

namespace pmc::query {

class CodeCache;

/// Whether anything was counted. What is in [unsampled] has a total and no samples.
inline bool has_events(const Amount& amount) {
  return amount.samples > 0 || amount.total > 0;
}

/// How much a scan tells of each sample. Each includes those before it, and takes longer.
enum class Grain : std::uint8_t {
  module,       ///< With the owner and the CPU's state.
  function,     ///< With Hit::code.
  instruction,  ///< With the offset, thread and CPU, unless a roll-up dropped them. See Needs::fields.
  stack,        ///< With the callers, if they were sampled.
};

/// What a scan's hits are: samples, or the operations that the CPU recorded with them.
enum class Population : std::uint8_t { samples, branches, loads };

struct ScannedWindow;

struct Needs {
  Grain grain = Grain::module;
  bool each_window = false;  ///< If not, an hour's windows may come as one, which is quicker.
  bool callers = false;      ///< Where they were sampled; where not, it takes no longer than Grain::function.
  Population population = Population::samples;
  /// The HitFields that the visitor reads. Only a scan under bounds drops others. A roll-up keeps offsets
  /// apart from stacks, so with kOffsetField at Grain::instruction its hits have the former and no callers.
  unsigned fields = ~0U;
  /// With it, the visitor reads only the code of Grain::function, and needs no function that has less than
  /// this part of its window's event. That is far quicker.
  double least_function = 0;
  /// If it is given, only the windows that it picks are read. The overview's gaps then mean nothing.
  std::function<bool(const ScannedWindow&)> picks;
  bool auxiliary = false;  ///< Top-down's own events are read too, even if the filter does not name them.
};

struct SelectedRun {
  StoredRun stored;
  std::size_t store = 0;     ///< Its place among the selection's folders.
  bool interrupted = false;  ///< It never ended, and a later one began.
};

/// A function of one build.
struct Code {
  const Module* module = nullptr;
  std::string name;
  std::uint64_t start = 0;  ///< In the space of Frame::offset.
  std::uint64_t size = 0;
  bool named = true;
  bool folded = false;  ///< It stands for the rare functions of its module, and has no addresses.
  /// What stored offsets count from. Not `start` if a debug file has since told the true bounds.
  std::uint64_t stored_start = 0;
  CodeCache* lines = nullptr;  ///< Knows its source lines.
};

struct Caller {
  const Code* code = nullptr;  ///< Null for the rare callers that were folded.
  std::uint64_t offset = 0;    ///< As Frame::offset. After a roll-up, the function's start.
  bool wanted = false;         ///< Whether the filter would pass a sample that was taken in it.
};

struct Hit {
  std::size_t event = 0;  ///< An index into Overview::events.
  Amount amount;
  const Owner* owner = nullptr;
  CpuState state;
  const Module* module = nullptr;
  bool named = true;
  bool of_waits = false;  ///< Its event is off-cpu or wall.
  const Code* code = nullptr;

  const Thread* thread = nullptr;  ///< If it is null, the CPU and the callers' offsets are unknown as well.
  std::uint32_t cpu = 0;
  bool has_offset = false;   ///< A roll-up has it only for the hottest instructions.
  std::uint64_t offset = 0;  ///< As Frame::offset.

  bool has_stack = false;
  bool truncated = false;
  std::span<const Caller> callers;  ///< Innermost first, without the sampled function itself.

  /// Null for samples. With it, `amount` counts operations, and the code and offset are the operation's.
  const store::StoredOperation* operation = nullptr;
  Caller target;  ///< Of a branch.

  /// The same sample, had it been taken in one of its callers, whose code is known.
  [[nodiscard]] Hit in(const Caller& caller) const {
    Hit call = *this;
    call.code = caller.code;
    call.module = caller.code->module;
    call.named = caller.code->named;
    call.has_offset = thread != nullptr;
    call.offset = caller.offset;
    return call;
  }
  [[nodiscard]] bool is_at_entry() const {
    return has_offset && code != nullptr && code->named && offset == code->start &&
           module->kind != ModuleKind::interpreted;
  }
  [[nodiscard]] bool unsampled() const { return module != nullptr && module->kind == ModuleKind::unsampled; }
};

/// A stored window, or an hour of them that is read as one.
struct ScannedWindow {
  const SelectedRun* run = nullptr;
  WindowSpan span;
  std::vector<Nanos> active;  ///< By event; it may be shorter than Overview::events will be.
};

class Visitor : NonCopyable {
 public:
  virtual ~Visitor() = default;

  /// Comes before the window's hits. Windows come store by store, in the order they were written.
  virtual void begin(const ScannedWindow& /*window*/) {}
  /// Hits that are alike may come many times.
  virtual void hit(const Hit& hit) = 0;
};

}  // namespace pmc::query
