// SPDX-License-Identifier: GPL-2.0-or-later
// The module has one owner. These let root's own commands borrow it from a running pmcd.
#pragma once

#include <functional>
#include <map>

#include "base/os/fd.h"
#include "base/os/local_socket.h"
#include "base/os/poller.h"

namespace pmc::collect {

/// While one exists, the pmcd that holds the module leaves it alone. A loan is a connection, so it
/// ends however its process does. It does nothing for an ordinary user, or without such a pmcd.
class Loan {
 public:
  enum class Need {
    counters,  ///< Hardware counters, through any source.
    module,    ///< The module itself, even if it only runs a timer.
  };

  /// Returns when the daemon has let go. Throws Error if it does not answer.
  explicit Loan(Need need);

 private:
  os::Fd connection_;
};

/// The daemon's side.
class Lender : NonCopyable {
 public:
  struct Owner {
    /// Lets go of the module for `borrower`, or returns false if it is not in the way.
    std::function<bool(Loan::Need, const std::string& borrower)> lend;
    /// The last loan has ended.
    std::function<void()> take_back;
  };

  /// Only the holder of the module may make one. Throws Error.
  Lender(os::Poller& poller, Owner owner);
  ~Lender();

  [[nodiscard]] bool lent() const;

 private:
  struct Borrower {
    os::Fd connection;
    bool granted = false;
  };

  void accept();
  void hear(int connection);

  os::Poller& poller_;
  Owner owner_;
  os::Listener listener_;
  std::map<int, Borrower> borrowers_;
};

}  // namespace pmc::collect
