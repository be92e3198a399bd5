// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "code/tables/bytes.h"

namespace pmc::symbols {

enum class Packing { zlib, zstd, xz };

/// Throws BadFile if the stream is malformed or holds more than 256 MiB.
Bytes decompress(const Bytes& packed, Packing packing);

}  // namespace pmc::symbols
