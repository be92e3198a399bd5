// SPDX-License-Identifier: GPL-2.0-or-later
// What has been read of the code in one runtime's frames, and for which samples that holds.
//
// A frame with a tag was identified when it was sampled, so what was read under that tag holds for good. One
// without was found in a copy of the stack, and its code may have been replaced before it was read. What was
// read of it holds only for samples from before the reading, and after any sign that memory was reused.
#pragma once

#include <map>
#include <unordered_map>

#include "collect/runtimes/function_images.h"
#include "collect/runtimes/jobs.h"

namespace pmc::collect {

/// For the counting thread.
class KnownCode : NonCopyable {
 public:
  struct Entry {
    std::vector<CodeLocation> scopes;
    std::vector<runtimes::LineRow> lines;
    runtimes::StepRule rule;
    std::uint32_t origin = 0;
    std::uint32_t tag = 0;     ///< 0 if nothing was found.
    std::uint32_t reuses = 0;  ///< How many had been seen when it was last found.
    std::uint32_t bytes = 0;
    Nanos since = 0;
    Nanos checked = 0;
    Nanos used = 0;
    std::shared_ptr<Inquiry> inquiry;  ///< The latest that asks about it, until that is taken in.

    /// Appends its frames, innermost first.
    void locate(const pmcs_runtime_frame& frame, std::vector<CodeLocation>& locations) const;
  };

  KnownCode(const runtimes::Runtime& runtime, const Attempt& attached)
      : runtime_(runtime),
        epoch_(attached.attachment.epoch),
        epoch_began_(epoch_ != 0 ? attached.ended : 0) {}

  /// It makes a blank one if there is none.
  Entry& entry_of(const pmcs_runtime_frame& frame, Nanos time);
  static bool needs_reading(const Entry& entry, const pmcs_runtime_frame& frame, Nanos time) {
    return entry.checked < time && (frame.tag == 0 || entry.tag == 0);
  }
  /// Whether it tells the frame's code in a sample of that time. If it still needs reading, it is taken to
  /// hold unless reuse has been seen since.
  [[nodiscard]] bool holds(const Entry& entry, const pmcs_runtime_frame& frame, Nanos time) const {
    return entry.tag != 0 &&
           (frame.tag != 0 || (time >= entry.since && (time <= entry.checked || entry.reuses == reuses_)));
  }
  /// Adds a question for the entry.
  static void ask(Entry& entry, const pmcs_runtime_frame& frame, const std::shared_ptr<Inquiry>& inquiry);
  /// Takes in one that is done.
  void learn(const Inquiry& inquiry, FunctionImages& functions);

  void forget_unused_since(Nanos time);
  /// Forgets the half that has been used least lately.
  void halve();
  [[nodiscard]] std::size_t bytes() const { return bytes_ + kExtentBytes * extents_.size(); }

 private:
  static constexpr std::size_t kEntryBytes = 208;
  static constexpr std::size_t kExtentBytes = 80;
  using Key = std::array<std::uint64_t, 5>;
  struct KeyHash {
    std::size_t operator()(const Key& key) const;
  };
  /// A piece of generated code.
  struct Extent {
    std::uint64_t end = 0;
    std::uint32_t tag = 0;
    Nanos since = 0;
    Nanos seen = 0;
  };

  static Key key_of(const pmcs_runtime_frame& frame);
  /// Returns since when it is sure to have been there.
  Nanos note_extent(const runtimes::Answer& answer, Nanos now);
  void renew(Entry& entry, const runtimes::Answer& answer, const Inquiry& inquiry,
             std::span<const std::shared_ptr<Image>> images);

  const runtimes::Runtime& runtime_;
  std::unordered_map<Key, Entry, KeyHash> entries_;
  std::map<std::uint64_t, Extent> extents_;  ///< By start.
  std::uint64_t epoch_;
  Nanos epoch_began_;
  std::uint32_t reuses_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace pmc::collect
