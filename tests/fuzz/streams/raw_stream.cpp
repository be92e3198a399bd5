// SPDX-License-Identifier: GPL-2.0-or-later
// The input is a raw stream. Whatever the reader passes on must be safe to follow.
#include <sys/mman.h>

#include "base/model/error.h"
#include "base/os/fd.h"
#include "base/os/file.h"
#include "store/raw/raw_reader.h"

namespace {

void follow(const pmc::Window& window) {
  for (const pmc::Count& count : window.counts) {
    const pmc::Function& function = window.functions.at(window.frames.at(count.key.frame).function);
    if (function.module >= window.modules.size() || count.key.task >= window.tasks.size()) __builtin_trap();
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const pmc::os::Fd file(memfd_create("stream", 0));
  pmc::os::write_all(file.get(), {reinterpret_cast<const char*>(data), size});
  try {
    pmc::raw::Reader reader("/proc/self/fd/" + std::to_string(file.get()));
    do {
      while (const auto window = reader.next()) follow(*window);
    } while (reader.next_run());
  } catch (const pmc::Error&) {
    return 0;
  }
  return 0;
}
