// SPDX-License-Identifier: GPL-2.0-or-later
// Names stored code from debug files that have been installed since it was sampled.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/model/frame.h"

namespace pmc::symbols {

/// Searches once for each module. A module that has gained no symbols costs a few failed opens.
class LateNames {
 public:
  explicit LateNames(std::vector<std::string> debug_dirs = {});
  LateNames(const LateNames&) = delete;
  LateNames& operator=(const LateNames&) = delete;
  ~LateNames();

  /// For a frame at `offset` in `stored`, a function that is not `named`: its named function, if
  /// there is one by now. The result keeps the `module` index of `stored`.
  std::optional<Function> name(const Module& module, const Function& stored, std::uint64_t offset);

 private:
  struct Source;
  const Source& source_of(const Module& module);

  std::vector<std::string> debug_dirs_;
  std::map<std::pair<std::string, std::string>, std::unique_ptr<Source>> sources_;
};

}  // namespace pmc::symbols
