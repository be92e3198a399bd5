// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <memory>
#include <string>
#include <string_view>

struct z_stream_s;

namespace pmc::present {

/// Packs bytes as they come.
class Gzip {
 public:
  Gzip();

  void add(std::string_view bytes);
  /// Nothing else may be called after it.
  std::string finish();

 private:
  void pack(std::string_view bytes, int flush);

  std::unique_ptr<z_stream_s, void (*)(z_stream_s*)> stream_;
  std::string packed_;
};

std::string gzip(std::string_view bytes);

}  // namespace pmc::present
