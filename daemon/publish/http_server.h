// SPDX-License-Identifier: GPL-2.0-or-later
// Connections, within fixed bounds of number, size and time.
#pragma once

#include <list>
#include <memory>
#include <thread>

#include "os/poller.h"
#include "publish/address.h"
#include "publish/http_message.h"

namespace pmc::publish {

/// One thread collects the heads of requests, so a silent client costs only a descriptor. Each
/// whole request gets a thread, which may outlive the server: `handler` must own what it uses.
class HttpServer {
 public:
  HttpServer(os::Fd listener, Handler handler);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  /// Abandons the requests in progress, and waits a second at most for them to notice.
  ~HttpServer();

 private:
  struct Caller {
    os::Fd socket;
    Nanos deadline = 0;
    std::string head;
  };
  struct Workers;

  void serve();
  void accept();
  void hear(std::list<Caller>::iterator caller);
  Caller take(std::list<Caller>::iterator caller);
  void dispatch(Caller caller);

  os::Fd listener_;
  std::shared_ptr<Workers> workers_;
  os::Poller poller_;
  os::Doorbell ending_;
  std::list<Caller> callers_;  ///< The oldest first.
  std::thread thread_;
};

}  // namespace pmc::publish
