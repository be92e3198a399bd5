// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/jit/jit_identity.h"

#include <fmt/core.h>

#include "base/text/fields.h"

namespace pmc::code {

JitIdentity JitIdentity::parse(std::string_view identity) {
  const auto next = [&](int base) { return text::number_in(text::take_until(identity, ':'), base); };
  if (text::take_until(identity, ':') != "jit") return {};
  const auto process = static_cast<std::uint32_t>(next(10));
  text::take_until(identity, ':');
  return {process, next(16), {next(16), next(16)}};
}

std::string JitIdentity::text(WallTime now) const {
  const std::string plain = fmt::format("jit:{}:{}", pid, now);
  return program == 0 ? plain : fmt::format("{}:{:x}:{:x}:{:x}", plain, program, map.size, map.hash);
}

}  // namespace pmc::code
