// SPDX-License-Identifier: GPL-2.0-or-later
// Keeping the count of lost samples through a kill, while the store cannot be written.
#pragma once

#include <optional>
#include <string>

#include "base/model/stored.h"

namespace pmc::store {

/// The file pmcd.losses. It gets its space in advance and is overwritten in place, so a full disk takes it.
/// Where the disk takes no write at all, root's copy goes to /run/pmcsample, and lasts until a reboot.
class LossFile {
 public:
  struct Saved {
    StoredRun run;
    Window losses;
  };

  explicit LossFile(const std::string& dir) : dir_(dir) {}

  /// Makes the file if it is missing, and if the disk has room.
  void prepare() const;
  /// `losses` is the window of a PendingLosses. Its late names are left out, and so are its markers if they
  /// do not fit. Returns whether it is on some disk.
  [[nodiscard]] bool save(const StoredRun& run, const Window& losses) const;
  [[nodiscard]] std::optional<Saved> load() const;
  void clear() const;
  [[nodiscard]] std::uint64_t size() const;

 private:
  [[nodiscard]] std::string path() const { return dir_ + "/pmcd.losses"; }
  [[nodiscard]] std::string spare_path() const;

  std::string dir_;
};

}  // namespace pmc::store
