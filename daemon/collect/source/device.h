// SPDX-License-Identifier: GPL-2.0-or-later
// /dev/pmcsample.
#pragma once

#include <pmcsample/abi.h>

#include <string>

#include "base/model/error.h"
#include "base/os/fd.h"

namespace pmc::source {

/// The module cannot be used.
class DeviceError : public Error {
 public:
  using Error::Error;
};

/// A session with the module, which has one at a time.
class Device {
 public:
  /// Opens the device and checks its ABI. Throws DeviceError.
  Device();

  [[nodiscard]] int fd() const { return fd_.get(); }
  /// Tries each backend for real. Throws Error.
  [[nodiscard]] pmcs_caps capabilities() const;
  /// Returns false, with errno set, on failure.
  bool try_call(unsigned long request, void* argument) const;
  /// An ioctl that has no reason to fail. Throws Error.
  void call(unsigned long request, void* argument, const char* purpose) const;

 private:
  os::Fd fd_;
};

/// A pointer as the ABI carries it.
inline std::uint64_t pointer_bits(const void* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

/// Throws DeviceError unless this program can work with a module of that version.
void check_version(const pmcs_version& version);

/// "cause; remedy" for an enum pmcs_reason.
std::string explain_reason(std::uint32_t reason);

}  // namespace pmc::source
