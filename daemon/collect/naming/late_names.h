// SPDX-License-Identifier: GPL-2.0-or-later
// A late name is one for a function that was stored without a name. While sampling goes on, such names
// come from a runtime's map or from debuginfod, and a later window carries them as its `late_names`.
#pragma once

#include <atomic>
#include <map>
#include <memory>

#include "code/symbolizer.h"
#include "collect/naming/image.h"

namespace pmc {

/// A request for more names at once would add to the peak of memory.
inline constexpr std::size_t kMostLookups = 1024;

/// A file or a runtime, whose names the Symbolizer holds.
class NamedCode : NonCopyable {
 public:
  explicit NamedCode(code::TableId table) : id(table) {}
  virtual ~NamedCode() = default;

  /// `unnamed_reason` is the Symbolizer's, and may be empty.
  virtual Module module(const std::string& unnamed_reason) = 0;
  /// Starts to look for new names.
  virtual void refresh() {}

  const code::TableId id;
  std::atomic<bool> expects_names = false;   ///< Its table may yet grow.
  std::atomic<bool> has_late_names = false;  ///< Its table may have grown, so it is worth asking again.
};

/// The functions that wait for a name. For the writing thread.
class LateNames {
 public:
  /// For each file or runtime.
  static constexpr std::size_t kMostWaiting = 4096;

  /// Notes a function without a name that ran between two times. Returns false if too many wait already.
  bool expect(const std::shared_ptr<NamedCode>& code, const Function& function, Nanos from, Nanos to);
  void refresh();
  /// Appends the names that have come to `late_names`. Call it before naming the window's own code.
  void collect(code::Symbolizer& symbolizer, FrameWriter& writer, std::vector<Function>& late_names);

 private:
  struct Waiting {
    std::uint64_t size = 0;
    Nanos from = 0;
    Nanos to = 0;
  };
  std::map<std::shared_ptr<NamedCode>, std::map<std::uint64_t, Waiting>> waiting_;  ///< Then by start.
};

}  // namespace pmc
