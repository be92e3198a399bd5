// SPDX-License-Identifier: GPL-2.0-or-later
#include "publish/http_server.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <condition_variable>

#include "os/clock.h"

namespace pmc::publish {
namespace {

constexpr std::size_t kLongestHead = 8192;
constexpr std::size_t kMostCallers = 128;
constexpr int kMostWorkers = 16;
constexpr Nanos kTimeToAsk = 10 * kSecond;
constexpr Nanos kTimeToRead = 30 * kSecond;
constexpr int kGlanceMilliseconds = 100;
constexpr int kWorkerNiceness = 5;

void refuse(int socket, std::string_view status) {
  const std::string response =
      "HTTP/1.1 " + std::string(status) + "\r\nConnection: close\r\nContent-Length: 0\r\n\r\n";
  send(socket, response.data(), response.size(), MSG_NOSIGNAL);
}

bool is_ready(int socket, short events, int milliseconds) {
  pollfd waiting{.fd = socket, .events = events};
  return poll(&waiting, 1, milliseconds) > 0;
}

}  // namespace

struct HttpServer::Workers {
  Handler handler;
  std::atomic<bool> ending = false;
  std::mutex mutex;
  std::condition_variable left;
  int busy = 0;

  bool enter() {
    const std::lock_guard lock(mutex);
    return busy < kMostWorkers && ++busy > 0;
  }

  void leave() {
    const std::lock_guard lock(mutex);
    --busy;
    left.notify_all();
  }

  void deliver(int socket, std::string_view bytes) const {
    const Nanos deadline = os::monotonic_now() + kTimeToRead;
    do {
      const ssize_t sent = send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
      if (sent < 0 && errno != EAGAIN && errno != EINTR) return;
      if (sent > 0) bytes.remove_prefix(static_cast<std::size_t>(sent));
      if (bytes.empty()) return;
      is_ready(socket, POLLOUT, kGlanceMilliseconds);
    } while (!ending && os::monotonic_now() < deadline);
  }

  void answer(const Caller& caller) const {
    const int socket = caller.socket.get();
    setpriority(PRIO_PROCESS, static_cast<id_t>(gettid()), kWorkerNiceness);
    try {
      deliver(socket, answer_message(caller.head, [&](Request request) {
                request.abandoned = [&] { return ending || is_ready(socket, POLLRDHUP, 0); };
                return handler(std::move(request));
              }));
    } catch (const std::exception&) {
      refuse(socket, "500 Internal Server Error");
    }
  }
};

HttpServer::HttpServer(os::Fd listener, Handler handler)
    : listener_(std::move(listener)), workers_(std::make_shared<Workers>()) {
  workers_->handler = std::move(handler);
  poller_.watch(listener_.get(), [this] { accept(); });
  poller_.watch(ending_.fd());
  thread_ = std::thread([this] { serve(); });
}

HttpServer::~HttpServer() {
  workers_->ending = true;
  ending_.ring();
  thread_.join();
  std::unique_lock lock(workers_->mutex);
  workers_->left.wait_for(lock, std::chrono::seconds(1), [this] { return workers_->busy == 0; });
}

void HttpServer::serve() {
  pthread_setname_np(pthread_self(), "pmc-http");
  while (!workers_->ending) {
    try {
      poller_.wait(callers_.empty() ? INT64_MAX : callers_.front().deadline);
    } catch (const std::exception&) {
      // Short of memory or of watches. The caller is dropped at its deadline, and sampling goes on.
    }
    while (!callers_.empty() && callers_.front().deadline <= os::monotonic_now()) {
      refuse(take(callers_.begin()).socket.get(), "408 Request Timeout");
    }
  }
}

void HttpServer::accept() {
  os::Fd socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!socket) {
    // Without a free descriptor the listener stays readable, and this thread would spin.
    if (errno == EMFILE || errno == ENFILE) is_ready(ending_.fd(), POLLIN, kGlanceMilliseconds);
    return;
  }
  if (callers_.size() >= kMostCallers) take(callers_.begin());
  const auto at = callers_.insert(callers_.end(), {std::move(socket), os::monotonic_now() + kTimeToAsk});
  poller_.watch(at->socket.get(), [this, at] { hear(at); });
}

HttpServer::Caller HttpServer::take(std::list<Caller>::iterator caller) {
  poller_.forget(caller->socket.get());
  Caller taken = std::move(*caller);
  callers_.erase(caller);
  return taken;
}

void HttpServer::hear(std::list<Caller>::iterator caller) {
  std::array<char, 2 * kLongestHead> chunk{};
  const ssize_t got = recv(caller->socket.get(), chunk.data(), chunk.size(), 0);
  if (got < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (got <= 0) {
    take(caller);
    return;
  }
  caller->head.append(chunk.data(), static_cast<std::size_t>(got));
  constexpr std::string_view kEndOfHead = "\r\n\r\n";
  const std::size_t end = caller->head.find(kEndOfHead);
  if (std::min(end, caller->head.size()) > kLongestHead) {
    refuse(take(caller).socket.get(), "431 Request Header Fields Too Large");
  } else if (end != std::string::npos) {
    caller->head.resize(end + kEndOfHead.size());
    dispatch(take(caller));
  }
}

void HttpServer::dispatch(Caller caller) {
  if (!workers_->enter()) {
    refuse(caller.socket.get(), "503 Service Unavailable");
    return;
  }
  try {
    std::thread([workers = workers_, whole = std::move(caller)] {
      workers->answer(whole);
      workers->leave();
    }).detach();
  } catch (const std::system_error&) {
    workers_->leave();
  }
}

}  // namespace pmc::publish
