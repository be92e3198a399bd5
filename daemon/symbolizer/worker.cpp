// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/worker.h"

#include <sys/socket.h>

#include <cstdlib>

#include "base/os/clock.h"
#include "base/os/file.h"
#include "base/os/heap.h"
#include "symbolizer/sandbox.h"

namespace pmc::symbolizer {

int run_worker(const Operations& operations) {
  constexpr int kUsageStatus = 2;
  ucred client{};
  socklen_t size = sizeof client;
  if (getsockopt(code::kWorkerSocket, SOL_SOCKET, SO_PEERCRED, &client, &size) != 0) {
    os::write_all(STDERR_FILENO,
                  "pmc-symbolizer " + std::string(code::protocol_version()) +
                      " reads programs for pmcd and pmcctl, which start it; run one of those\n");
    return kUsageStatus;
  }
  os::reuse_heap();
  MemoryLimit memory;
  code::Hello hello{std::string(code::protocol_version()), enter_sandbox()};
  if (getppid() != client.pid) _exit(EXIT_FAILURE);  // It died before this process could ask to die with it.
  // No handler may take a lack of memory for something that it can do without.
  std::set_new_handler([] { _exit(code::kOutOfMemoryStatus); });
  try {
    code::Channel channel(code::kWorkerSocket);
    channel.send(code::MessageKind::hello, code::encode(hello));
    for (;;) {
      Nanos began = 0;
      operations.serve_call(channel, [&](std::size_t bytes) {
        memory.set(bytes);
        began = os::monotonic_now();
      });
      // A short call frees little, and trimming would take longer than it did.
      if (os::monotonic_now() - began > kMillisecond) os::trim_heap();
    }
  } catch (const code::ChannelClosed&) {
    _exit(EXIT_SUCCESS);  // What sanitizers do at exit() is not allowed in the sandbox.
  } catch (const code::MessageTooLong&) {
    _exit(code::kOutOfMemoryStatus);
  } catch (const std::bad_alloc&) {
    _exit(code::kOutOfMemoryStatus);
  } catch (const std::exception&) {
    _exit(EXIT_FAILURE);
  }
}

}  // namespace pmc::symbolizer
