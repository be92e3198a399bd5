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

namespace pmc::web {

/// A token is asked of every request. Without one, the metrics are for anyone, and the rest for the
/// local users who may read the store.
struct Admission {
  std::string token;
  std::string listen_host;  ///< As it was typed.
};

/// For any thread.
class Endpoint {
 public:
  /// Waits for the windows of the next `length` of time, unless the request is abandoned. Throws Error.
  using Capture =
      std::function<std::shared_ptr<store::Scan>(Nanos length, const std::function<bool()>& abandoned)>;

  Endpoint(std::string store_dir, Capture capture)
      : store_dir_(std::move(store_dir)), capture_(std::move(capture)) {}

  void admit(Admission admission);

  Response answer(const Request& request);

  MetricsRegistry registry;

 private:
  [[nodiscard]] std::optional<Response> refusal_of(const Request& request) const;
  Response metrics(const Request& request);
  Response profile(const Request& request);

  std::string store_dir_;
  Capture capture_;
  mutable std::mutex admission_mutex_;
  Admission admission_;
  std::atomic<int> fresh_profiles_ = 0;
  std::atomic<int> stored_profiles_ = 0;
};

}  // namespace pmc::web
