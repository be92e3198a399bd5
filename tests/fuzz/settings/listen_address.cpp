// SPDX-License-Identifier: GPL-2.0-or-later
// The input is the value of --listen. It is only parsed, never resolved or bound.
#include <arpa/inet.h>

#include "base/model/error.h"
#include "web/address.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  pmc::web::Address address;
  try {
    address = pmc::web::parse_address(std::string(reinterpret_cast<const char*>(data), size));
  } catch (const pmc::UsageError&) {
    return 0;
  }
  if (pmc::web::parse_address(address.spelled()) != address) __builtin_trap();
  // The C library must see the whole host, and an address in numbers must mean what it seems to.
  if (address.host.empty() || address.host.find('\0') != std::string::npos) __builtin_trap();
  in_addr number{};
  if (inet_aton(address.host.c_str(), &number) != 0) {
    if (address.host != inet_ntoa(number)) __builtin_trap();
    if (address.is_loopback() != (inet_netof(number) == IN_LOOPBACKNET)) __builtin_trap();
  }
  return 0;
}
