// SPDX-License-Identifier: GPL-2.0-or-later
// The raw stream: every sample, as JSON Lines. docs/exports.md gives the format.
#pragma once

#include <string>

#include "base/model/sample_row.h"
#include "base/model/window.h"
#include "base/os/output.h"

namespace pmc::raw {

/// Each call throws Error if it cannot write.
class Writer {
 public:
  /// "-" is standard output.
  explicit Writer(const std::string& path);

  /// Only now is a file that was at the path replaced.
  void begin(const Run& run);
  /// The tally is named, and has rows.
  void write(const Window& window, const std::vector<SampleRow>& samples);
  /// Without this, a reader takes the stream for one that was cut.
  void finish();

 private:
  os::Output output_;
};

}  // namespace pmc::raw
