// SPDX-License-Identifier: GPL-2.0-or-later
// One function's annotated code, kept up to date without reading its files again.
#pragma once

#include "present/annotate/text.h"

namespace pmc::top {

class CodePage {
 public:
  /// Reads the function's files, which may take a while.
  CodePage(const annotate::FunctionSamples& samples, annotate::ListingOptions options);

  void update(annotate::FunctionSamples samples);
  [[nodiscard]] annotate::TextListing text(std::size_t width) const;
  /// Why the code is not shown, or what else its reader should know; may be empty.
  [[nodiscard]] std::string remark() const;

 private:
  annotate::ListingOptions options_;
  annotate::Listing listing_;
};

}  // namespace pmc::top
