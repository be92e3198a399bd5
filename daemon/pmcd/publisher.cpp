// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcd/publisher.h"

#include <spdlog/spdlog.h>

#include "base/model/error.h"
#include "base/text/escape.h"
#include "web/metrics_file.h"

namespace pmc::pmcd {

void Publisher::listen(const Publishing& publishing) {
  // The old socket goes first, as the new one may have its port. Nobody is served in between, so
  // neither address is ever open under the other's token.
  const bool moved = publishing.listen != asked_;
  if (moved) {
    server_.reset();
    asked_.reset();
  }
  web::SiteSettings site = publishing.site;
  site.content.dirs = {dir_};
  site.content.only_public = true;
  endpoint_->site.configure(std::move(site));
  endpoint_->admit({publishing.token, publishing.listen ? publishing.listen->host : ""});
  if (!publishing.token.empty() && web::may_read(web::kNobody, publishing.token_file)) {
    spdlog::warn("every user can read {}, and with it every profile; run chmod o= on it",
                 text::printable(publishing.token_file));
  }
  if (!moved || !publishing.listen) return;

  web::TcpListener listener = web::listen_at(*publishing.listen);
  server_.emplace(std::move(listener.socket),
                  [endpoint = endpoint_](const web::Request& request) { return endpoint->answer(request); });
  asked_ = publishing.listen;
  bound_ = listener.bound;
  spdlog::info("serving http://{0}/metrics, and the page at http://{0}/", bound_.spelled());
  if (!bound_.is_loopback() && publishing.token.empty()) {
    spdlog::info("the metrics are for anyone who can reach {}; profiles for other machines need --token-file",
                 bound_.spelled());
  }
}

void Publisher::configure(const Publishing& publishing) {
  const std::string& file = publishing.metrics_file;
  endpoint_->registry.expect_scrapes(publishing.scrape_interval, !file.empty());
  if (!file.empty()) {
    metrics_readers_ =
        publishing.metrics_readers.empty() ? web::likely_exporter(file) : publishing.metrics_readers;
    if (!web::write_metrics_file(file, endpoint_->registry.file_text(), metrics_readers_)) {
      spdlog::warn(
          "the filesystem of {} has no ACLs, so only the file's group can read it; give its folder node "
          "exporter's group, and chmod g+s",
          text::printable(file));
    }
  }
  // Node exporter would go on serving a file that nobody keeps.
  if (!metrics_file_.empty() && file != metrics_file_) web::remove_metrics_file(metrics_file_);
  metrics_file_ = file;
  listen(publishing);
  active_ = server_ || !metrics_file_.empty();
}

void Publisher::observe(const Window& window) {
  if (active_) endpoint_->registry.add(window);
}

void Publisher::update(web::DaemonState state) {
  endpoint_->registry.set_state(std::move(state));
  if (!metrics_file_.empty()) write_file(endpoint_->registry.file_text());
}

void Publisher::finish() {
  if (!metrics_file_.empty()) write_file(endpoint_->registry.totals());
}

void Publisher::write_file(const std::string& metrics) {
  try {
    web::write_metrics_file(metrics_file_, metrics, metrics_readers_);
    file_problem_.clear();
  } catch (const Error& error) {
    if (file_problem_ != error.what()) spdlog::warn("{}", text::printable(file_problem_ = error.what()));
  }
}

}  // namespace pmc::pmcd
