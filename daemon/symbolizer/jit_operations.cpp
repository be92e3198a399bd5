// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/jit/parse_request.h"
#include "symbolizer/operations.h"
#include "symbolizer/symbols/jit_formats.h"

namespace pmc::symbolizer {
namespace {

code::JitPiece parse_jit(const code::ParseJitRequest& request) {
  const auto& [format, from, size] = request.part;
  return symbols::parse_jit_piece(symbols::Bytes::of_borrowed(request.file.get(), size), format, from);
}

}  // namespace

void add_jit_operations(Operations& operations) {
  operations.add(parse_jit);
}

}  // namespace pmc::symbolizer
