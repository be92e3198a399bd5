// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/os/signal_relay.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <map>
#include <utility>

#include "base/os/clock.h"
#include "base/os/file.h"
#include "base/os/stall.h"

namespace pmc::os {
namespace {

/// `timeout` and service managers signal us first, and the rest of the group a moment later.
constexpr useconds_t kSenderFinishesWithin = 20'000;

bool is_ignored(int number) {
  struct sigaction action {};
  return sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

sigset_t signals_to_catch(bool for_command) {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGPWR}) {
    // A script's background jobs have SIGINT ignored, and yet it is how scripts stop a profiler.
    if (for_command || number == SIGINT || !is_ignored(number)) sigaddset(&set, number);
  }
  for (int number = SIGRTMIN; for_command && number <= SIGRTMAX; ++number) sigaddset(&set, number);
  return set;
}

bool asks_to_stop(int number) {
  return (number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM) &&
         !is_ignored(number);
}

}  // namespace

int Ending::pass_on() const {
  if (!by_ctrl_c) return status;
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGINT);
  pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
  std::raise(SIGINT);
  return status;
}

SignalRelay::SignalRelay(Child* child) : child_(child), signals_(signals_to_catch(child != nullptr)) {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  if (child_ != nullptr) start_witness();
}

SignalRelay::~SignalRelay() {
  end_witness();
}

void SignalRelay::start_witness() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return;
  const Fd input(ends[0]);
  witness_input_.reset(ends[1]);  // So it ends with us, however we end.

  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, input.get(), STDIN_FILENO);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  std::string name = "cat";
  const std::array<char*, 2> words{name.data(), nullptr};
  if (posix_spawn(&witness_, "/bin/cat", &files, &attributes, words.data(), &words.back()) != 0) witness_ = 0;
  posix_spawn_file_actions_destroy(&files);
  posix_spawnattr_destroy(&attributes);
}

std::uint64_t SignalRelay::end_witness() {
  if (witness_ == 0) return 0;
  const std::string status = read_file("/proc/" + std::to_string(witness_) + "/status").value_or("");
  kill(witness_, SIGKILL);
  waitpid(std::exchange(witness_, 0), nullptr, 0);
  const std::string_view label = "\nShdPnd:";
  const std::size_t at = status.find(label);
  return at == std::string::npos ? 0 : std::strtoull(&status[at + label.size()], nullptr, 16);
}

void SignalRelay::relay() {
  usleep(kSenderFinishesWithin);
  const bool witnessed = witness_ != 0;
  const std::uint64_t sent_to_group = end_witness();
  start_witness();
  std::map<int, Signals::Signal> caught;
  for (Signals::Signal signal; (signal = signals_.take()).number != 0;) caught[signal.number] = signal;

  const bool in_our_group = getpgid(child_->pid()) == getpgrp();
  for (const auto& [number, signal] : caught) {
    if (signal.sender == child_->pid()) continue;
    asked_to_stop_ = asked_to_stop_ || asks_to_stop(number);
    ctrl_c_ = ctrl_c_ || (number == SIGINT && signal.from_terminal);
    const bool to_group = witnessed ? (sent_to_group >> (number - 1) & 1U) != 0 : signal.from_terminal;
    if (!to_group || !in_our_group) kill(child_->pid(), number);
  }
}

void SignalRelay::watch(Poller& poller, const std::function<void()>& over) {
  if (child_ == nullptr) {
    poller.watch(signals_.fd(), over);
    return;
  }
  poller.watch(signals_.fd(), [this] { relay(); });
  poller.watch(child_->exit_fd(), [this, over] {
    if (asked_to_stop_) begin_ending();
    over();
  });
}

std::optional<Ending> SignalRelay::wait(std::optional<Nanos> deadline) {
  if (child_ == nullptr) return Ending{};
  bool ended = false;
  Poller poller;
  watch(poller, [&ended] { ended = true; });
  while (!ended && monotonic_now() < deadline.value_or(INT64_MAX)) poller.wait(deadline);
  if (!ended) return std::nullopt;
  const Child::End end = child_->wait();
  return Ending{end.status, asked_to_stop_, ctrl_c_ && end.signal == SIGINT};
}

}  // namespace pmc::os
