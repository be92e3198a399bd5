// SPDX-License-Identifier: GPL-2.0-or-later
#include "web/http_server.h"

#include <fcntl.h>
#include <microhttpd.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <atomic>
#include <list>

#include "base/model/error.h"
#include "base/os/clock.h"
#include "base/os/lazy_library.h"
#include "base/os/poller.h"

// With its TLS library, it would add half to the time that every pmcctl takes to start.
#define PMC_MHD(name) PMC_LAZY(PMC_SONAME_microhttpd, MHD_##name)

namespace pmc::web {
namespace {

/// A function's name may take 12 KiB of a URL.
constexpr std::size_t kLongestHead = 24U << 10U;
constexpr std::ptrdiff_t kMostCallers = 128;
/// Profiles and queries together leave two of these for scrapes.
constexpr std::ptrdiff_t kMostRequests = 28;
/// Of the responses that their clients have yet to read, beside the largest.
constexpr std::size_t kMostUnreadBytes = 4U << 20U;
constexpr Nanos kTimeToAsk = 10 * kSecond;
constexpr Nanos kTimeToRead = 30 * kSecond;
constexpr Nanos kTimeToEnd = kSecond;
constexpr int kGlanceMilliseconds = 100;
constexpr int kWorkerNiceness = 5;

bool is_ready(int socket, short events, int milliseconds) {
  pollfd waiting{.fd = socket, .events = events};
  return poll(&waiting, 1, milliseconds) > 0;
}

/// No exception may pass through the library.
MHD_Result add_to_request(void* to, MHD_ValueKind kind, const char* key, std::size_t key_size,
                          const char* value, std::size_t value_size) try {
  Request& request = *static_cast<Request*>(to);
  std::string name(key, key_size);
  const std::string_view text(value, value_size);
  if (kind == MHD_GET_ARGUMENT_KIND) {
    request.parameters.emplace(name, text);
    return MHD_YES;
  }
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (const auto [header, first] = request.headers.emplace(name, text); !first) {
    header->second.append(", ").append(text);
  }
  return MHD_YES;
} catch (const std::exception&) {
  static_cast<Request*>(to)->method.clear();  // So that it is refused, not read in part.
  return MHD_NO;
}

/// `response` must last as long as the connection.
MHD_Result send_response(MHD_Connection* connection, Response& response) {
  const std::unique_ptr<MHD_Response, void (*)(MHD_Response*)> made(
      PMC_MHD(create_response_from_buffer)(response.body.size(), response.body.data(),
                                           MHD_RESPMEM_PERSISTENT),
      PMC_MHD(destroy_response));
  if (!made) return MHD_NO;
  response.headers.insert(
      {{"Content-Type", response.type}, {"Connection", "close"}, {"X-Content-Type-Options", "nosniff"}});
  for (const auto& [name, value] : response.headers) {
    if (PMC_MHD(add_response_header)(made.get(), name.c_str(), value.c_str()) == MHD_NO) return MHD_NO;
  }
  return PMC_MHD(queue_response)(connection, static_cast<unsigned>(response.status), made.get());
}

}  // namespace

/// The library's own time limit is for silence, which a byte now and then defeats. So each connection
/// has a deadline here, at which its socket is shut down. The library sees that, and closes it.
class HttpServer::Loop {
 public:
  Loop(os::Fd listener, Handler handler) : listener_(std::move(listener)) {
    workplace_->handler = std::move(handler);
    daemon_.reset(PMC_MHD(start_daemon)(MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME,
                                        0, nullptr, nullptr, on_request, this, MHD_OPTION_NOTIFY_CONNECTION,
                                        on_connection, this, MHD_OPTION_END));
    if (!daemon_) throw Error("cannot start the HTTP server", "check the limits in ulimit -a");
    poller_.watch(PMC_MHD(get_daemon_info)(daemon_.get(), MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd);
    poller_.watch(listener_.get(), [this] { accept(); });
    poller_.watch(workplace_->news.fd(), [this] { workplace_->news.clear(); });
  }

  void run() {
    pthread_setname_np(pthread_self(), "pmc-http");
    while (!workplace_->ending) turn(INT64_MAX);
    poller_.forget(listener_.get());
    const Nanos deadline = os::monotonic_now() + kTimeToEnd;
    while (count(Stage::working) > 0 && os::monotonic_now() < deadline) turn(deadline);
    // The library cannot stop while a connection is suspended.
    for (const Exchange& exchange : exchanges_) {
      if (exchange.stage == Stage::working) PMC_MHD(resume_connection)(exchange.connection);
    }
    PMC_MHD(run)(daemon_.get());
    daemon_.reset();
  }

  /// For any thread.
  void end() const {
    workplace_->ending = true;
    workplace_->news.notify();
  }

 private:
  /// What the loop shares with all workers.
  struct Workplace {
    Handler handler;
    std::atomic<bool> ending = false;
    os::EventFd news;
  };

  /// One request, which is its worker's until it is `done`, and then the loop's.
  struct Job {
    os::Fd socket;  ///< A duplicate, since the worker may outlive the connection.
    Request request;
    Response response;
    std::atomic<bool> done = false;
  };

  static void work(Job& job, const Workplace& workplace) {
    setpriority(PRIO_PROCESS, static_cast<id_t>(gettid()), kWorkerNiceness);
    try {
      job.request.socket = job.socket.get();
      job.request.abandoned = [&] { return workplace.ending || is_ready(job.socket.get(), POLLRDHUP, 0); };
      job.response = workplace.handler(job.request);
      job.response.body.shrink_to_fit();
    } catch (const std::exception&) {
      job.response.status = MHD_HTTP_INTERNAL_SERVER_ERROR;
    }
    job.socket.reset();
    job.done = true;
    workplace.news.notify();
  }

  enum class Stage { asking, working, reading, closing };
  struct Exchange {
    MHD_Connection* connection = nullptr;
    int socket = -1;
    Nanos deadline = 0;
    Stage stage = Stage::asking;
    std::shared_ptr<Job> job;
  };

  [[nodiscard]] std::ptrdiff_t count(Stage stage) const {
    return std::ranges::count(exchanges_, stage, &Exchange::stage);
  }

  static void hang_up(Exchange& exchange) {
    shutdown(exchange.socket, SHUT_RDWR);
    exchange.stage = Stage::closing;
    exchange.deadline = INT64_MAX;
  }

  void turn(Nanos until) {
    for (const Exchange& exchange : exchanges_) until = std::min(until, exchange.deadline);
    if (MHD_UNSIGNED_LONG_LONG pause = 0; PMC_MHD(get_timeout)(daemon_.get(), &pause) == MHD_YES) {
      until = std::min(until, os::monotonic_now() + static_cast<Nanos>(pause) * kMillisecond);
    }
    try {
      poller_.wait(until);
    } catch (const std::exception&) {
      // Short of memory. Sampling goes on, and the next turn tries again.
    }
    const Nanos now = os::monotonic_now();
    for (Exchange& exchange : exchanges_) advance(exchange, now);
    PMC_MHD(run)(daemon_.get());
    while (drop_slow_reader(now)) PMC_MHD(run)(daemon_.get());
  }

  /// If the responses take too much, hangs up on the client that has held most bytes for longest.
  bool drop_slow_reader(Nanos now) {
    std::size_t bytes = 0;
    std::size_t largest = 0;
    std::pair<double, Exchange*> worst{-1, nullptr};
    for (Exchange& exchange : exchanges_) {
      if (exchange.stage != Stage::reading) continue;
      const std::size_t size = exchange.job->response.body.size();
      bytes += size;
      largest = std::max(largest, size);
      const double held =
          static_cast<double>(size) * static_cast<double>(now - (exchange.deadline - kTimeToRead));
      if (held > worst.first) worst = {held, &exchange};
    }
    if (bytes - largest <= kMostUnreadBytes) return false;
    hang_up(*worst.second);
    return true;
  }

  static void advance(Exchange& exchange, Nanos now) {
    if (exchange.stage == Stage::working && exchange.job->done) {
      exchange.stage = Stage::reading;
      exchange.deadline = now + kTimeToRead;
      PMC_MHD(resume_connection)(exchange.connection);
    } else if (now >= exchange.deadline) {
      // The library takes no response before it has a whole request.
      constexpr std::string_view kLate =
          "HTTP/1.1 408 Request Timeout\r\nConnection: close\r\nContent-Length: 0\r\n\r\n";
      if (!exchange.job) send(exchange.socket, kLate.data(), kLate.size(), MSG_NOSIGNAL);
      hang_up(exchange);
    }
  }

  void accept() {
    sockaddr_storage storage{};
    socklen_t size = sizeof storage;
    auto* peer = reinterpret_cast<sockaddr*>(&storage);
    const int socket = accept4(listener_.get(), peer, &size, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (socket < 0) {
      // Without a free descriptor the listener stays readable, and this thread would spin.
      if (errno == EMFILE || errno == ENFILE) is_ready(workplace_->news.fd(), POLLIN, kGlanceMilliseconds);
      return;
    }
    if (count(Stage::asking) >= kMostCallers) {
      hang_up(*std::ranges::find(exchanges_, Stage::asking, &Exchange::stage));
    }
    PMC_MHD(add_connection)(daemon_.get(), socket, peer, size);  // It closes the socket if it fails.
  }

  MHD_Result begin(Exchange& exchange, const char* method, const char* path) {
    MHD_Connection* connection = exchange.connection;
    const std::shared_ptr<Job> job = exchange.job = std::make_shared<Job>();
    const auto refuse = [&](int status, const char* reason) {
      job->response = {status, reason};
      return send_response(connection, job->response);
    };
    if (PMC_MHD(get_connection_info)(connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)->header_size >
        kLongestHead) {
      return refuse(MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE,
                    "the request is too long; send 24 KiB at most\n");
    }
    job->socket.reset(fcntl(exchange.socket, F_DUPFD_CLOEXEC, 0));
    if (!job->socket || count(Stage::working) + count(Stage::reading) >= kMostRequests) {
      return refuse(MHD_HTTP_SERVICE_UNAVAILABLE, "too many requests are in progress; ask again\n");
    }
    job->request = {method, path};
    for (const MHD_ValueKind kind : {MHD_HEADER_KIND, MHD_GET_ARGUMENT_KIND}) {
      PMC_MHD(get_connection_values_n)(connection, kind, add_to_request, &job->request);
    }
    std::thread([job, workplace = workplace_] { work(*job, *workplace); }).detach();
    exchange.stage = Stage::working;
    exchange.deadline = INT64_MAX;
    PMC_MHD(suspend_connection)(connection);
    return MHD_YES;
  }

  /// Called when a request's head is whole, and again when its connection is resumed.
  static MHD_Result on_request(void* self, MHD_Connection* connection, const char* path, const char* method,
                               const char* /*version*/, const char* /*body*/, std::size_t* /*body_size*/,
                               void** /*context*/) try {
    Loop& loop = *static_cast<Loop*>(self);
    const auto exchange = std::ranges::find(loop.exchanges_, connection, &Exchange::connection);
    if (exchange == loop.exchanges_.end()) return MHD_NO;
    if (exchange->stage == Stage::reading) return send_response(connection, exchange->job->response);
    const bool fresh = exchange->stage == Stage::asking && !exchange->job && !loop.workplace_->ending;
    return fresh ? loop.begin(*exchange, method, path) : MHD_NO;
  } catch (const std::exception&) {
    return MHD_NO;
  }

  static void on_connection(void* self, MHD_Connection* connection, void** /*context*/,
                            MHD_ConnectionNotificationCode what) {
    std::list<Exchange>& exchanges = static_cast<Loop*>(self)->exchanges_;
    if (what == MHD_CONNECTION_NOTIFY_CLOSED) {
      exchanges.remove_if([connection](const Exchange& each) { return each.connection == connection; });
      return;
    }
    const int socket =
        PMC_MHD(get_connection_info)(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    try {
      exchanges.push_back({connection, socket, os::monotonic_now() + kTimeToAsk});
    } catch (const std::exception&) {
      shutdown(socket, SHUT_RDWR);
    }
  }

  os::Fd listener_;
  std::shared_ptr<Workplace> workplace_ = std::make_shared<Workplace>();
  os::Poller poller_;
  std::list<Exchange> exchanges_;  ///< The oldest first.
  std::unique_ptr<MHD_Daemon, void (*)(MHD_Daemon*)> daemon_{nullptr, PMC_MHD(stop_daemon)};
};

HttpServer::HttpServer(os::Fd listener, Handler handler)
    : loop_(std::make_unique<Loop>(std::move(listener), std::move(handler))),
      thread_([this] { loop_->run(); }) {}

HttpServer::~HttpServer() {
  loop_->end();
  thread_.join();
}

}  // namespace pmc::web
