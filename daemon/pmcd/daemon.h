// SPDX-License-Identifier: GPL-2.0-or-later
// The running daemon: its parts, its requests and its signals.
#pragma once

#include "base/control.h"
#include "pmcd/detach.h"
#include "pmcd/live_windows.h"
#include "pmcd/publisher.h"
#include "pmcd/settings.h"
#include "pmcd/supervisor.h"
#include "pmcd/symbolizer_status.h"

namespace pmc::pmcd {

class Daemon {
 public:
  /// Throws Error if it cannot start.
  Daemon(Invocation invocation, Settings settings, const Detachment& detachment);

  /// Returns when it has been told to end, and the last report is written.
  void run();

 private:
  std::string serve(const std::string& request, control::Access access);
  void control(const std::string& request);
  [[nodiscard]] std::string status_json(control::Access access) const;
  void take_signal();
  /// Throws Error, and then everything is as it was.
  void reload();
  void adopt(const Settings& next);
  /// Binds the sockets in the store's folder. Throws Error.
  void listen_for_markers();
  void listen_for_requests();
  /// Mends the store, and puts back what the daemon keeps in its folder, if others have taken them away.
  void check_folder();
  void take_markers();
  void cut();
  void publish();
  Nanos tick();

  Invocation invocation_;
  Settings settings_;
  os::Signals signals_;
  store::Archive archive_;
  SymbolizerStatus symbolizer_;
  os::Poller poller_;
  std::optional<markers::Receiver> markers_;
  /// Requests over HTTP share it, and may outlast the daemon.
  std::shared_ptr<LiveWindows> live_ = std::make_shared<LiveWindows>();
  Publisher publisher_;
  std::optional<Supervisor> supervisor_;  ///< After all that its threads use.
  std::optional<control::ControlServer> control_;

  std::string reload_problem_;
  std::string folder_problem_;
  bool ending_ = false;
  Nanos publish_at_ = 0;
  Nanos last_cut_ = 0;
  Nanos check_folder_at_ = 0;
  std::uint64_t folder_repairs_ = 0;  ///< Those that the sockets have followed.
};

}  // namespace pmc::pmcd
