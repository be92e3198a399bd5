// SPDX-License-Identifier: GPL-2.0-or-later
// Any bytes as a perf map, a jitdump, kallsyms, a file in /proc, a cgroup's path and a name.
#include <sys/mman.h>

#include <cstdlib>

#include "base/os/file.h"
#include "base/text/shorten.h"
#include "code/jit/jit_table.h"
#include "code/symbols/jit_formats.h"
#include "code/tables/kallsyms.h"
#include "collect/process/containers.h"
#include "collect/process/kernel_modules.h"
#include "collect/process/snapshot.h"

namespace {

using namespace pmc::symbols;

template <typename Parser>
void read_jit_file(Parser parse, const std::string& text) {
  JitTable table;
  pmc::Nanos time = 0;
  const auto add = [&](const JitCode& code) {
    ++time;
    table.add(code.start, code.size, code.name, {time, time});
    const JitTable::Match match = table.find(code.start, time, time);
    if (match.kind == JitTable::Match::found && code.start - match.start >= match.size) std::abort();
    if (time % 16 == 0) table.shrink();
  };
  try {
    const std::uint64_t reached = parse(Bytes(text.substr(0, text.size() / 2)), 0, add);
    if (parse(Bytes(text), reached, add) > text.size()) std::abort();
  } catch (const BadFile&) {
    // A clean refusal.
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string text(reinterpret_cast<const char*>(data), size);
  read_jit_file(parse_perf_map, text);
  read_jit_file(parse_jitdump, std::string("DTiJ\1\0\0\0\x28\0\0\0", 12) + text);
  const pmc::os::Fd file(memfd_create("kallsyms", MFD_CLOEXEC));
  if (!pmc::os::write_all(file.get(), text)) std::abort();
  read_kallsyms("/proc/self/fd/" + std::to_string(file.get()), true);
  pmc::process::parse_maps(text);
  pmc::process::parse_modules(text);
  pmc::process::container_in_path(text);
  pmc::text::shorten(text, size % 61);
  return 0;
}
