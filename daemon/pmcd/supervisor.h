// SPDX-License-Identifier: GPL-2.0-or-later
// Keeps the daemon sampling when it should be: through starts and stops, loans and failures.
#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "collect/markers/receipts.h"
#include "collect/sampler/sampler.h"
#include "collect/sampler/window_merger.h"
#include "collect/source/device.h"
#include "store/archive.h"

namespace pmc::pmcd {

/// For the daemon's main thread. While a sampler exists, its writing thread has the archive.
class Supervisor {
 public:
  struct Status {
    bool sampling = false;
    Run run;  ///< The current run, the last one, or how the first would be.
    std::vector<std::string> events;
    collect::Totals totals;  ///< Of that run.
    std::string paused;      ///< Why it takes no samples just now, though it should.
    std::string report;      ///< The path of the last report that a stop wrote.
    collect::NamingBacklog naming;
    std::optional<Overhead> overhead;  ///< While it takes samples.
  };

  /// Sees each window as it is cut, on the writing thread. It must not throw.
  using Observer = std::function<void(const Run&, const Window&)>;
  using Chooser = std::function<collect::Choice(const collect::Options&)>;

  /// Starts at once if told to, or if the last daemon on the folder ended while it was sampling.
  /// Either way it throws Error if the options cannot work on this machine.
  Supervisor(collect::Options options, store::Archive& archive, os::Poller& poller, Observer observer,
             bool start_now, Chooser chooser = collect::choose);

  /// Both are idempotent, and throw Error.
  void start();
  void stop();
  /// Stops, but leaves the file `sampling` in the folder, so that the next daemon resumes.
  void suspend();
  /// A stop waits for names only until this descriptor is readable.
  void hurry_on(int fd) { hurry_fd_ = fd; }

  /// Ends the run, if there is one, and begins another with these options. If they cannot work it
  /// throws Error, and the run goes on as it was.
  void reconfigure(collect::Options options);

  /// Leaves the file `sampling` in the folder, if it is sampling.
  void flag_sampling() const;

  void mark(markers::Delivery delivery);
  /// Shows the observer what has been counted so far. The store's windows keep their length.
  void cut();

  /// Does what is due, and returns when to call it again.
  Nanos tick();

  [[nodiscard]] Status status() const;
  [[nodiscard]] const Run& run() const { return status_.run; }
  [[nodiscard]] bool takes_samples() const { return sampler_ != nullptr; }

 private:
  void adopt(const collect::Choice& choice);
  void begin_sampler(collect::Choice choice);
  void end_run(Nanos patience);
  /// `patience` is for the names that its windows still lack.
  void end_sampler(Nanos patience);
  void take_piece(const Run& run, Window& piece, Nanos length);
  void store(const Window& window);
  /// Returns whether they are on disk.
  bool store_idle_markers();
  void pause(const std::string& reason);
  void resume();
  bool lend(collect::Loan::Need need, const std::string& borrower);
  void take_back();
  void hold_module();
  [[nodiscard]] bool lent() const { return lender_ && lender_->lent(); }
  [[nodiscard]] std::string flag_path() const { return archive_.dir() + "/sampling"; }

  collect::Options options_;
  store::Archive& archive_;
  os::Poller& poller_;
  Observer observer_;
  Chooser choose_;
  Status status_;
  std::optional<source::Device> idle_device_;  ///< Keeps the module ours, and the counters free.
  std::optional<collect::Lender> lender_;
  bool options_changed_ = false;  ///< The next sampler belongs to a new run.
  int hurry_fd_ = -1;
  Nanos paused_at_ = 0;
  WallTime paused_at_wall_ = 0;
  Nanos insist_until_ = 0;
  Nanos retry_at_ = INT64_MAX;
  Nanos stop_at_ = INT64_MAX;
  Nanos maintain_at_ = 0;
  Nanos store_markers_at_ = INT64_MAX;
  std::vector<Marker> idle_markers_;  ///< Those that came while there was no sampler.
  markers::Receipts receipts_;
  std::atomic<Nanos> window_ends_ = INT64_MAX;  ///< When the pieces that wait make a whole window.
  os::EventFd piece_waits_;
  std::atomic<std::uint64_t> unstored_samples_ = 0;  ///< Of the run.
  // These three are the writing thread's while there is a sampler.
  collect::WindowMerger merger_;
  std::vector<Gap> gaps_;
  std::string logged_problem_;
  std::unique_ptr<collect::Sampler> sampler_;
};

}  // namespace pmc::pmcd
