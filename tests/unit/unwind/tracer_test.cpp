// SPDX-License-Identifier: GPL-2.0-or-later
// Rules that are derived from x86's instructions, held to those that the compiler wrote for the C library.
#include <dlfcn.h>
#include <fcntl.h>

#include "base/os/fd.h"
#include "symbolizer/cfi/compile.h"
#include "symbolizer/cfi/flow_tracer.h"
#include "unit/catch.h"

TEST_CASE("frames traced through a stripped C library are those that the compiler describes") {
  using namespace pmc::unwind;
  Dl_info library{};
  REQUIRE(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &library) != 0);
  const pmc::symbols::ElfFile file{
      pmc::symbols::Bytes(pmc::os::Fd(open(library.dli_fname, O_RDONLY | O_CLOEXEC)))};
  const Table described = compile(file).value();
  const pmc::symbols::Section& text = *file.section(".text");
  const std::string code = file.bytes().text(text.offset, 1U << 19U);

  size_t compared = 0;
  size_t wrong = 0;
  (kThisMachine.is_arm64() ? trace_arm64_frames : trace_x86_frames)(
      {{reinterpret_cast<const uint8_t*>(code.data()), code.size()}},
      [&](uint64_t begin, uint64_t end, const pmcs_unwind_rule& found) {
        const pmcs_unwind_rule* said = described.rule_at(text.offset + begin);
        if (said == nullptr || said->kind != PMCS_FRAME_DIRECT || found.kind != PMCS_FRAME_DIRECT ||
            said->base != found.base)
          return;
        compared += end - begin;
        wrong += said->offset != found.offset ? end - begin : 0;
      });
  CHECK(compared > code.size() * 8 / 10);
  // The rest is mostly rarely run parts of functions, which lie far from them.
  CHECK(wrong < compared / 50);
}
