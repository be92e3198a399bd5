// SPDX-License-Identifier: GPL-2.0-or-later
// What the daemon answers over HTTP. Nothing here changes its state or its store.
#pragma once

#include <atomic>
#include <mutex>
#include <string>

#include "publish/feed.h"
#include "publish/http_message.h"
#include "publish/meter.h"

namespace pmc::publish {

/// The secret in a token file. Throws Error.
std::string read_token(const std::string& path);

/// For any thread.
class Endpoint {
 public:
  explicit Endpoint(std::string store_dir) : store_dir_(std::move(store_dir)) {}

  /// With an empty one, no token is asked for.
  void require_token(std::string token);

  Response answer(const Request& request);

  Meter meter;
  Feed feed;

 private:
  [[nodiscard]] bool admits(std::string_view authorization) const;
  Response profile(const Request& request);

  std::string store_dir_;
  mutable std::mutex token_mutex_;
  std::string token_;
  std::atomic<int> fresh_profiles_ = 0;
  std::atomic<int> stored_profiles_ = 0;
};

}  // namespace pmc::publish
