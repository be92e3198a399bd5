// SPDX-License-Identifier: GPL-2.0-or-later
// The module's records.
#pragma once

#include <vector>

#include "base/byte_cursor.h"
#include "base/model/record.h"
#include "collect/waits/hook.h"

namespace pmc::source {

/// Decodes one CPU's ring.
class KmodDecoder {
 public:
  /// `waits` gets the samples of waits. `precise` has a bit for each event that is so.
  explicit KmodDecoder(std::size_t events, std::vector<waits::EndedWait>* waits = nullptr,
                       std::uint64_t precise = 0)
      : last_values_(events), waits_(waits), precise_(precise) {}

  /// Appends the samples between two positions. Records and sections of unknown types are skipped.
  void decode(ByteSpan ring, std::uint64_t tail, std::uint64_t head, std::vector<Record>& records);

 private:
  void decode_sample(ByteSpan record, std::vector<Record>& records);
  void decode_values(ByteCursor fields, Sample& sample);

  std::vector<std::uint64_t> last_values_;
  std::vector<waits::EndedWait>* waits_;
  std::uint64_t precise_;
};

}  // namespace pmc::source
