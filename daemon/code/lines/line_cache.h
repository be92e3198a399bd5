// SPDX-License-Identifier: GPL-2.0-or-later
// The source lines of every module that a query meets.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/model/frame.h"
#include "code/lines/source_location.h"

namespace pmc::lines {

class LineTable;

/// Opens nothing until it is asked. The modules must stay in place for as long as it does.
class LineCache {
 public:
  explicit LineCache(std::vector<std::string> debug_dirs);
  LineCache(const LineCache&) = delete;
  LineCache& operator=(const LineCache&) = delete;
  ~LineCache();

  /// The result stays in place. It is empty if nothing is known.
  const SourceLocation& at(const Module& module, std::uint64_t offset);

  /// A few lines on the modules that were asked for and have no source lines.
  [[nodiscard]] std::vector<std::string> problems() const;

 private:
  struct ModuleLines {
    std::unique_ptr<LineTable> table;  ///< Null if the module is no file.
    std::unordered_map<std::uint64_t, SourceLocation> places;
    bool refused = false;  ///< The build that ran was not found.
  };

  std::vector<std::string> debug_dirs_;
  std::map<const Module*, ModuleLines> modules_;
};

}  // namespace pmc::lines
