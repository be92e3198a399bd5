// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcctl/live_feed.h"

#include <fmt/core.h>

#include <deque>
#include <mutex>
#include <nlohmann/json.hpp>
#include <sstream>

#include "base/control.h"
#include "base/os/poller.h"
#include "collect/sampler/sampler.h"
#include "store/raw/packed_window.h"

namespace pmc::pmcctl {
namespace {

/// Windows pile up only while the terminal takes no output.
constexpr std::size_t kMostWaitingCuts = 64;

std::string why_no_samples(const nlohmann::json& status) {
  if (status.at("state") != "sampling") return "pmcd is idle; run pmcctl start";
  return status.at("paused").is_string() ? "pmcd is paused: " + status.at("paused").get<std::string>() : "";
}

class DaemonFeed : public LiveFeed {
 public:
  explicit DaemonFeed(std::string dir) : dir_(std::move(dir)) {}

  State renew() override {
    const auto status = nlohmann::json::parse(control::ask_daemon(dir_, "live"));
    const Run run{.source = status.value("source", ""), .backend = status.value("backend", "")};
    return {fmt::format("pmcd, {} | {}", collect::describe_choice(run), status.value("scope", "")),
            why_no_samples(status)};
  }

  void add_to(store::MemoryScan& scan) override {
    for (std::string packed;;) {
      const std::string part = control::ask_daemon(dir_, fmt::format("live {} {}", next_, packed.size()));
      Nanos start = 0;
      std::size_t size = 0;
      if (!(std::istringstream(part) >> start >> size)) return;
      if (std::exchange(next_, start) != start) packed.clear();
      packed.append(part, part.find('\n') + 1);
      if (packed.size() < size) continue;
      ++next_;
      try {
        const auto [run, window] = raw::unpack_window(std::exchange(packed, {}));
        scan.add(run, window);
      } catch (const std::exception&) {
        throw Error("this pmcd's windows cannot be read", "restart it, so that it is of pmcctl's release");
      }
    }
  }

 private:
  std::string dir_;
  Nanos next_ = 0;  ///< The next window starts then or later.
};

class OwnFeed : public LiveFeed {
 public:
  OwnFeed(collect::Choice choice, const collect::Options& options)
      : run_(choice.run),
        sampler_(std::move(choice), options, [this](Tally& tally) { keep(std::move(tally.window)); }) {
    failures_.watch(sampler_.failure_fd(), [this] { sampler_.stop(); });
  }

  State renew() override {
    failures_.wait(0);
    sampler_.cut();
    return {fmt::format("by itself, {} | {}", collect::describe_choice(run_), run_.scope)};
  }

  void add_to(store::MemoryScan& scan) override {
    const std::lock_guard lock(mutex_);
    for (const Window& window : std::exchange(waiting_, {})) scan.add(run_, window);
  }

 private:
  void keep(Window window) {
    const std::lock_guard lock(mutex_);
    if (waiting_.size() == kMostWaitingCuts) waiting_.pop_front();
    waiting_.push_back(std::move(window));
  }

  Run run_;
  std::mutex mutex_;
  std::deque<Window> waiting_;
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

std::unique_ptr<LiveFeed> watch_daemon(const std::string& dir) {
  return std::make_unique<DaemonFeed>(dir);
}

std::unique_ptr<LiveFeed> sample_live(const collect::Options& options) {
  collect::Options live = options;
  live.grace = collect::kLiveGrace;
  return std::make_unique<OwnFeed>(collect::choose(live), live);
}

}  // namespace pmc::pmcctl
