// SPDX-License-Identifier: GPL-2.0-or-later
// One function's annotated code, kept up to date without reading its files again.
#pragma once

#include "present/annotate/text.h"

namespace pmc::top {

class CodePage {
 public:
  /// Reads the function's files, which may take a while.
  CodePage(const query::FunctionSamples& samples, present::ListingOptions options);

  void update(query::FunctionSamples samples);
  [[nodiscard]] present::TextListing text(std::size_t width) const;
  /// Why the code is not shown, or what else its reader should know; may be empty.
  [[nodiscard]] std::string remark() const;

 private:
  present::ListingOptions options_;
  present::Listing listing_;
};

}  // namespace pmc::top
