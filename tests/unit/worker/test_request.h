// SPDX-License-Identifier: GPL-2.0-or-later
// The one operation of the test worker.
#pragma once

#include "code/worker/protocol.h"

namespace pmc::code {

struct TestReply {
  int pid = 0;
  int error = 0;  ///< The errno of a system call that was tried.
  std::string text;
  Descriptor file;
};
PMC_MESSAGE(TestReply, pid, error, text, file)

struct TestRequest {
  static constexpr std::string_view kName = "test";
  static constexpr Limits kLimits{
      .queue = Queue::load, .cpu = kMinute, .blocked = kMinute, .memory = 64 * kMebibyte};
  using Reply = TestReply;

  std::string action = "echo";
  std::string text;
  std::uint64_t number = 0;
  Descriptor file;

  [[nodiscard]] static bool accepts(const Reply& reply) { return reply.text != "nonsense"; }
};
PMC_MESSAGE(TestRequest, action, text, number, file)

}  // namespace pmc::code
