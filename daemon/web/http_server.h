// SPDX-License-Identifier: GPL-2.0-or-later
// Serves HTTP with libmicrohttpd, within fixed bounds of number, size and time.
#pragma once

#include <memory>
#include <thread>

#include "base/model/basics.h"
#include "base/os/fd.h"
#include "web/http_message.h"

namespace pmc::web {

/// One thread does all the reading and writing, so a silent client costs only a descriptor. Each
/// whole request gets a thread, which may outlive the server: `handler` must own what it uses.
/// A connection carries one request, whose body is never read.
class HttpServer : NonCopyable {
 public:
  /// Throws Error.
  HttpServer(os::Fd listener, Handler handler);
  /// Abandons the requests in progress, and waits a second at most for them to notice.
  ~HttpServer();

 private:
  class Loop;

  std::unique_ptr<Loop> loop_;
  std::thread thread_;
};

}  // namespace pmc::web
