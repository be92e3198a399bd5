// SPDX-License-Identifier: GPL-2.0-or-later
// A late name is one for a function that was stored with its bounds and without a name. For a file, such
// names come from debuginfod, and a later window carries them as its `late_names`.
#pragma once

#include <atomic>
#include <map>
#include <memory>

#include "code/symbolizer.h"
#include "collect/naming/image.h"

namespace pmc {

/// A request for more names at once would add to the peak of memory.
inline constexpr std::size_t kMostLookups = 1024;

/// A file whose names the Symbolizer holds.
class NamedCode : NonCopyable {
 public:
  explicit NamedCode(code::TableId table) : id(table) {}
  virtual ~NamedCode() = default;

  /// `unnamed_reason` is the Symbolizer's, and may be empty.
  virtual Module module(const std::string& unnamed_reason) = 0;

  const code::TableId id;
  std::atomic<bool> expects_names = false;   ///< Its table may yet grow.
  std::atomic<bool> has_late_names = false;  ///< Its table has grown, so it is worth asking again.
};

/// The functions that wait for a name. For the writing thread.
class LateNames {
 public:
  /// So many wait for each file and in all, but any file may have the third. A query names the rest.
  static constexpr std::size_t kMostForAFile = 4096;
  static constexpr std::size_t kMostInAll = 32'768;
  static constexpr std::size_t kAssured = 64;

  /// Notes a function that is stored without a name.
  void expect(const std::shared_ptr<NamedCode>& code, const Function& function);
  /// Appends the names that have come to `late_names`. Call it before naming the window's own code.
  void collect(code::Symbolizer& symbolizer, FrameWriter& writer, std::vector<Function>& late_names);

 private:
  struct Waiting {
    std::map<std::uint64_t, std::uint64_t> sizes;  ///< By start.
    unsigned attempts = 0;
  };
  std::map<std::shared_ptr<NamedCode>, Waiting> waiting_;
  std::size_t functions_ = 0;
};

}  // namespace pmc
