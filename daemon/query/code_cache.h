// SPDX-License-Identifier: GPL-2.0-or-later
// What the Symbolizer has told a query about the modules that it met: source lines, and late names.
#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "code/jit/late_map.h"
#include "code/symbolizer.h"

namespace pmc::query {

/// Opens nothing until it is asked, and asks nothing twice. The modules must stay in place for as long as it
/// does.
class CodeCache {
 public:
  /// `live` says that the windows come straight from a sampler, which is reading the pending files itself.
  explicit CodeCache(std::vector<std::string> debug_dirs, bool live = false);

  /// The result stays in place. It is empty if nothing is known.
  const lines::SourceLocation& at(const Module& module, std::uint64_t offset);
  /// A few lines on the modules that were asked for and have no source lines.
  [[nodiscard]] std::vector<std::string> problems() const;

  /// For a function that was stored without a name: the one that holds it, by the file that the sampler had
  /// not read or by symbols that have been installed since, or else itself. A module that has gained none
  /// costs a few failed opens. The module gets what that teaches of its identity, and of why it lacks names.
  Function with_late_name(Module& module, const Function& stored);

  /// Lets the modules that it has met go away.
  void forget_modules();

 private:
  struct ModuleLines {
    code::OpenedLines opened;  ///< Its ID is 0 for a kind of module that has no lines.
    std::unordered_map<std::uint64_t, lines::SourceLocation> locations;
  };

  struct ModuleSymbols {
    code::TableId id = 0;
    bool first_reading = false;  ///< The sampler never read the file, so even nameless bounds are news.
  };
  code::TableId open_unread_file(Module& module);
  code::TableId open_new_symbols(Module& module);
  Function with_name_from_map(const Module& module, const Function& stored);

  code::Symbolizer symbolizer_;
  Nanos time_for_unread_files_;
  Nanos time_for_vain_searches_;
  std::map<const Module*, ModuleLines> lines_;
  std::map<const Module*, ModuleSymbols> symbols_;
  std::map<const Module*, code::LateMap> maps_;
  std::size_t map_memory_ = 0;
};

}  // namespace pmc::query
