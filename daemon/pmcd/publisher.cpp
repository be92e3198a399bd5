// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcd/publisher.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include "model/error.h"
#include "os/file.h"
#include "text/escape.h"

namespace pmc::pmcd {

void Publisher::listen(const Publishing& publishing) {
  // The old socket goes first, as the new one may have its port. Nobody is served in between, so
  // neither address is ever open under the other's token.
  const bool moved = publishing.listen != asked_;
  if (moved) {
    server_.reset();
    asked_.reset();
  }
  endpoint_->require_token(publishing.token);
  if (!moved || !publishing.listen) return;

  publish::TcpListener listener = publish::listen_at(*publishing.listen);
  server_.emplace(std::move(listener.socket), [endpoint = endpoint_](const publish::Request& request) {
    return endpoint->answer(request);
  });
  asked_ = publishing.listen;
  bound_ = listener.bound;
  spdlog::info("serving http://{}/metrics", bound_.spelled());
  if (!listener.loopback && publishing.token.empty()) {
    spdlog::warn("anyone who can reach {} can see what runs here; give --token-file", bound_.spelled());
  }
}

void Publisher::configure(const Publishing& publishing) {
  if (!publishing.metrics_file.empty() && publishing.metrics_file != metrics_file_) {
    write_file(publishing.metrics_file);
  }
  // Node exporter would go on serving a file that nobody keeps.
  if (!metrics_file_.empty() && publishing.metrics_file != metrics_file_) unlink(metrics_file_.c_str());
  metrics_file_ = publishing.metrics_file;
  listen(publishing);
  active_ = server_ || !metrics_file_.empty();
}

// Unlike the store's files it is for anyone to read, and not worth waiting for the disk.
void Publisher::write_file(const std::string& path) const {
  constexpr mode_t kForAnyone = 0644;
  if (struct stat old{}; lstat(path.c_str(), &old) == 0 && !S_ISREG(old.st_mode)) {
    throw Error(path + " is not a plain file", "give --metrics-file a name such as pmcsample.prom");
  }
  const std::string draft = path + ".new";
  unlink(draft.c_str());
  const os::Fd file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kForAnyone));
  if (file && fchmod(file.get(), kForAnyone) == 0 &&
      os::write_all(file.get(), endpoint_->meter.exposition()) && rename(draft.c_str(), path.c_str()) == 0) {
    return;
  }
  const int error = errno;
  unlink(draft.c_str());
  throw Error("cannot write the metrics to " + path + ": " + os::error_text(error),
              error == EROFS ? "under systemd, add its folder to the unit's ReadWritePaths="
                             : "check its folder, and the room and permissions there");
}

void Publisher::observe(const Run& run, const Window& window) {
  if (!active_) return;
  endpoint_->meter.add(window);
  endpoint_->feed.offer(run, window);
}

void Publisher::update(publish::Vitals vitals) {
  endpoint_->feed.sampling = vitals.sampling;
  endpoint_->meter.set_vitals(std::move(vitals));
  try {
    if (!metrics_file_.empty()) write_file(metrics_file_);
    file_problem_.clear();
  } catch (const Error& error) {
    if (file_problem_ != error.what()) spdlog::warn("{}", text::printable(file_problem_ = error.what()));
  }
}

}  // namespace pmc::pmcd
