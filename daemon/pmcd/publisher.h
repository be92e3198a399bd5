// SPDX-License-Identifier: GPL-2.0-or-later
// Runs the HTTP endpoint and keeps the metrics file, as the settings say.
#pragma once

#include <memory>
#include <optional>

#include "pmcd/settings.h"
#include "web/address.h"
#include "web/endpoint.h"
#include "web/http_server.h"

namespace pmc::pmcd {

/// observe() is for the writing thread, and the rest for the main one.
class Publisher {
 public:
  Publisher(const std::string& dir, web::Endpoint::Capture capture)
      : dir_(dir), endpoint_(std::make_shared<web::Endpoint>(dir, std::move(capture))) {}

  /// Opens what is new and closes what is gone. If it throws Error, some of that has been done.
  void configure(const Publishing& publishing);
  /// Apart from configure(), since series that it drops cannot be brought back.
  void limit_series(std::size_t most) { endpoint_->registry.limit_series(most); }

  /// A daemon that samples no stacks is expected to be smaller, and so are its profiles.
  void limit_memory(bool stacks) {
    endpoint_->limit_memory(stacks ? web::kProfileBytes : web::kFlatProfileBytes);
  }

  void observe(const Window& window);
  /// Also writes the file.
  void update(web::DaemonState state);
  /// Writes the file for the last time, so with nothing held back.
  void finish();

  [[nodiscard]] bool active() const { return active_; }
  /// Empty if it does not listen.
  [[nodiscard]] std::string address() const { return server_ ? bound_.spelled() : ""; }

 private:
  void listen(const Publishing& publishing);
  void write_file(const std::string& metrics);

  std::string dir_;
  std::shared_ptr<web::Endpoint> endpoint_;
  std::atomic<bool> active_ = false;
  std::optional<web::Address> asked_;
  web::Address bound_;
  std::optional<web::HttpServer> server_;
  std::string metrics_file_;
  web::Readers metrics_readers_;
  std::string file_problem_;
};

}  // namespace pmc::pmcd
