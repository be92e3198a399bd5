// SPDX-License-Identifier: GPL-2.0-or-later
// What the daemon answers over HTTP. Nothing here changes its state or its store.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "store/scan.h"
#include "web/http_message.h"
#include "web/metrics_registry.h"
#include "web/site/site.h"

namespace pmc::web {

/// A token is asked of every request. Without one, the metrics are for anyone, and the rest for the
/// local users who may read the store.
struct Admission {
  std::string token;
  std::string listen_host;  ///< As it was typed.
};

/// What making a profile may take in a daemon that samples stacks, and in one that does not.
inline constexpr std::size_t kProfileBytes = 36U << 20U;
inline constexpr std::size_t kFlatProfileBytes = 12U << 20U;

/// For any thread.
class Endpoint {
 public:
  /// Gets what raw::pack_window() made of a window, and returns whether it wants more.
  using Take = std::function<bool(std::string_view packed)>;
  /// Passes on the windows of the next `length` of time, unless the request is abandoned. Throws Error.
  using Capture = std::function<void(Nanos length, const std::function<bool()>& abandoned, const Take& take)>;

  Endpoint(std::string store_dir, Capture capture)
      : store_dir_(std::move(store_dir)), capture_(std::move(capture)) {}

  void admit(Admission admission);

  /// Profiles are made one at a time, each in about this much memory.
  void limit_memory(std::size_t bytes) { profile_bytes_ = bytes; }
  Response answer(const Request& request);

  MetricsRegistry registry;
  Site site;

 private:
  [[nodiscard]] std::optional<Response> refusal_of(const Request& request) const;
  Response metrics(const Request& request);
  Response profile(const Request& request);

  std::string store_dir_;
  Capture capture_;
  mutable std::mutex admission_mutex_;
  Admission admission_;
  std::mutex making_metrics_;
  std::timed_mutex making_profile_;
  std::atomic<std::size_t> profile_bytes_ = kProfileBytes;
  std::atomic<int> fresh_profiles_ = 0;
  std::atomic<int> stored_profiles_ = 0;
};

}  // namespace pmc::web
