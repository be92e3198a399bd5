// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/sampler/loan.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/model/error.h"
#include "base/os/file.h"

namespace pmc::collect {
namespace {

// One for the machine, as there is one module, and where only root can bind it.
constexpr const char* kLoanFolder = "/run/pmcsample";
constexpr const char* kLoanSocket = "loan.sock";
constexpr std::string_view kAskForCounters = "counters";
constexpr std::string_view kAskForModule = "module";

const char* made_loan_folder() {
  mkdir(kLoanFolder, S_IRWXU);  // If that fails, so does listening there, which says why.
  return kLoanFolder;
}

}  // namespace

Loan::Loan(Need need) {
  if (geteuid() != 0) return;
  connection_ = os::connect_to(kLoanFolder, kLoanSocket);
  if (!connection_) return;
  os::send_message(connection_.get(), need == Need::module ? kAskForModule : kAskForCounters);
  if (!os::receive_message(connection_.get(), kMinute)) {
    throw Error(fmt::format("pmcd (pid {}) holds the counters and does not answer",
                            os::peer_of(connection_.get()).pid),
                "see whether it is stopped or stuck, and end it");
  }
}

Lender::Lender(os::Poller& poller, Owner owner)
    : poller_(poller), owner_(std::move(owner)), listener_(made_loan_folder(), kLoanSocket) {
  poller_.watch(listener_.fd(), [this] { accept(); });
}

Lender::~Lender() {
  poller_.forget(listener_.fd());
  for (const auto& [fd, borrower] : borrowers_) poller_.forget(fd);
}

bool Lender::lent() const {
  return std::ranges::any_of(borrowers_, [](const auto& entry) { return entry.second.granted; });
}

void Lender::accept() {
  os::Fd connection = listener_.accept();
  const int fd = connection.get();
  if (!connection || os::peer_of(fd).uid != 0) return;
  poller_.watch(fd, [this, fd] { hear(fd); });
  borrowers_[fd].connection = std::move(connection);
}

void Lender::hear(int connection) {
  const std::optional<std::string> request = os::receive_message(connection, 0);
  if (!request) return;
  bool& granted = borrowers_.at(connection).granted;
  if (request->empty()) {
    const bool was_granted = granted;
    poller_.forget(connection);
    borrowers_.erase(connection);
    if (was_granted && !lent()) owner_.take_back();
    return;
  }
  const pid_t pid = os::peer_of(connection).pid;
  const std::string borrower =
      fmt::format("{} (pid {})", os::read_line(fmt::format("/proc/{}/comm", pid)), pid);
  granted =
      lent() || owner_.lend(*request == kAskForModule ? Loan::Need::module : Loan::Need::counters, borrower);
  os::send_message(connection, granted ? "lent" : "not needed");
}

}  // namespace pmc::collect
