// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcctl/live_feed.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/control.h"
#include "base/os/poller.h"
#include "collect/sampler/sampler.h"
#include "store/local/scratch.h"

namespace pmc::pmcctl {
namespace {

constexpr Nanos kOwnLiveHistory = 70 * kSecond;

std::string why_no_samples(const nlohmann::json& status) {
  if (status.at("state") != "sampling") return "pmcd is idle; run pmcctl start";
  return status.at("paused").is_string() ? "pmcd is paused: " + status.at("paused").get<std::string>() : "";
}

class DaemonSource : public LiveSource {
 public:
  explicit DaemonSource(std::string dir) : dir_(std::move(dir)) {}

  State renew() override {
    const auto status = nlohmann::json::parse(control::ask_daemon(dir_, "live"));
    const Run run{.source = status.value("source", ""), .backend = status.value("backend", "")};
    return {status.value("live_dir", ""),
            fmt::format("pmcd, {} | {}", collect::describe_choice(run), status.value("scope", "")),
            why_no_samples(status)};
  }

 private:
  std::string dir_;
};

class OwnSource : public LiveSource {
 public:
  OwnSource(collect::Choice choice, const collect::Options& options)
      : run_(choice.run),
        sampler_(std::move(choice), options, [this](Tally& tally) { scratch_.append(run_, tally.window); }) {
    failures_.watch(sampler_.failure_fd(), [this] { sampler_.stop(); });
  }

  State renew() override {
    failures_.wait(0);
    sampler_.cut();
    return {scratch_.dir(), fmt::format("by itself, {} | {}", collect::describe_choice(run_), run_.scope)};
  }

 private:
  Run run_;
  store::Scratch scratch_{kOwnLiveHistory};
  os::Poller failures_;
  collect::Sampler sampler_;
};

}  // namespace

bool daemon_samples(const std::string& dir) {
  try {
    return nlohmann::json::parse(control::ask_daemon(dir, "status")).at("state") == "sampling";
  } catch (const Error&) {
    return false;
  }
}

std::unique_ptr<LiveSource> watch_daemon(const std::string& dir) {
  return std::make_unique<DaemonSource>(dir);
}

std::unique_ptr<LiveSource> sample_live(const collect::Options& options) {
  return std::make_unique<OwnSource>(collect::choose(options), options);
}

}  // namespace pmc::pmcctl
