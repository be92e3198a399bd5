// SPDX-License-Identifier: GPL-2.0-or-later
// Any user can send the daemon any bytes.
#include <pmcsample/marker.h>

#include "collect/markers/datagram.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data,
                                      std::size_t size) {  // NOLINT(readability-identifier-naming)
  const auto datagram = pmc::markers::parse_datagram({data, size});
  if (!datagram) return 0;
  pmc::markers::check_marker_name(datagram->marker.name);
  const auto* text = std::get_if<std::string>(&datagram->marker.value);
  if (text != nullptr && text->size() > PMCSAMPLE_MARKER_STRING_MAX) abort();
  return 0;
}
