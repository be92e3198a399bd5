// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcd/detach.h"

#include <fcntl.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/sinks/dist_sink.h>
#include <spdlog/sinks/rotating_file_sink.h>
#include <spdlog/sinks/systemd_sink.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>

#include <array>
#include <climits>
#include <csignal>
#include <ctime>
#include <mutex>

#include "base/model/error.h"
#include "base/os/file.h"
#include "base/os/stall.h"
#include "store/local/folder.h"

namespace pmc::pmcd {
namespace {

constexpr const char* kLogTime = "%Y-%m-%d %H:%M:%S";

[[noreturn]] void wait_for_daemon(int pipe_end, pid_t daemon) {
  char byte = 0;
  if (TEMP_FAILURE_RETRY(read(pipe_end, &byte, 1)) == 1) _exit(EXIT_SUCCESS);
  int status = 0;
  waitpid(daemon, &status, 0);
  _exit(WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE);
}

/// A reader that stalls loses lines, and holds up neither the windows nor a signal.
class StderrSink : public spdlog::sinks::base_sink<std::mutex> {
 protected:
  void sink_it_(const spdlog::details::log_msg& message) override {
    spdlog::memory_buf_t line;
    formatter_->format(message, line);
    os::offer_to_reader(STDERR_FILENO, {line.data(), line.size()});
  }
  void flush_() override {}
};

/// The variable is inherited, so it counts only if it names our own standard error.
bool speaks_to_journal() {
  const char* stream = secure_getenv("JOURNAL_STREAM");
  struct stat status {};
  return stream != nullptr && fstat(STDERR_FILENO, &status) == 0 &&
         fmt::format("{}:{}", status.st_dev, status.st_ino) == stream;
}

/// Whether logging may add to what is at `path`, and in time delete it.
bool is_free_or_our_log(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) return errno == ENOENT;
  if (!S_ISREG(status.st_mode) || status.st_nlink != 1 || status.st_uid != geteuid() ||
      static_cast<std::size_t>(status.st_size) > store::kLargestDaemonLog) {
    return false;
  }
  std::tm time{};
  return status.st_size == 0 || strptime(os::read_line(path).c_str(), kLogTime, &time) != nullptr;
}

}  // namespace

Detachment::Detachment(bool foreground) {
  spdlog::set_default_logger(speaks_to_journal() ? spdlog::systemd_logger_mt("pmcd")
                                                 : spdlog::create<StderrSink>("pmcd"));
  spdlog::set_pattern("%n: %v");
  spdlog::flush_on(spdlog::level::info);
  spdlog::set_error_handler([](const std::string&) {});  // A full disk shows in the status instead.
  if (foreground) return;

  // A caller may be waiting for the end of any pipe that we have inherited.
  closefrom(STDERR_FILENO + 1);
  std::signal(SIGCHLD, SIG_DFL);  // If it is ignored, a failed start has no exit status.
  std::array<int, 2> ends{-1, -1};
  const pid_t daemon = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (daemon < 0) throw Error("cannot fork: " + os::error_text(errno), "check the limits in ulimit -a");
  const os::Fd reading(ends[0]);
  caller_.reset(ends[1]);
  if (daemon > 0) {
    caller_.reset();
    wait_for_daemon(reading.get(), daemon);
  }
  setsid();
}

void Detachment::log_to(const std::string& dir) const {
  if (!caller_) return;
  spdlog::default_logger()->sinks().push_back(std::make_shared<spdlog::sinks::dist_sink_mt>());
  reopen_log(dir);
}

void Detachment::reopen_log(const std::string& dir) {
  const auto files =
      std::dynamic_pointer_cast<spdlog::sinks::dist_sink_mt>(spdlog::default_logger()->sinks().back());
  if (!files) return;
  for (const std::string& path : {dir + "/pmcd.log", dir + "/pmcd.1.log"}) {
    if (is_free_or_our_log(path)) continue;
    spdlog::warn("there will be no log: {} is not one of pmcd's; move it away", path);
    return;
  }
  try {
    const auto file = std::make_shared<spdlog::sinks::rotating_file_sink_mt>(dir + "/pmcd.log",
                                                                             store::kLargestDaemonLog, 1);
    file->set_pattern(std::string(kLogTime) + " %l: %v");
    files->set_sinks({file});
  } catch (const spdlog::spdlog_ex& error) {
    spdlog::warn("there will be no log: {}", error.what());
  }
}

void Detachment::ready() {
  sd_notify(0, fmt::format("READY=1\nMAINPID={}", getpid()).c_str());
  if (!caller_) return;
  const os::Fd nowhere(open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(nowhere.get(), stream);
  if (chdir("/") != 0) spdlog::warn("cannot leave the working folder: {}", os::error_text(errno));
  os::write_all(caller_.get(), "r");
  caller_.reset();
}

}  // namespace pmc::pmcd
