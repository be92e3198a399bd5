// SPDX-License-Identifier: GPL-2.0-or-later
// Any bytes as a perf map, a jitdump, kallsyms, a file in /proc, a cgroup's path and a name.
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include "base/os/file.h"
#include "base/text/shorten.h"
#include "code/jit/jit_history.h"
#include "code/tables/kallsyms.h"
#include "collect/process/containers.h"
#include "collect/process/kernel_modules.h"
#include "collect/process/snapshot.h"
#include "symbolizer/symbols/jit_formats.h"

namespace {

using namespace pmc::symbols;

using pmc::code::JitFormat;

/// Parses what the history wants, and returns false if the file has a flaw.
bool read_jit_file(JitHistory& history, const std::string& text, std::vector<std::uint64_t>& addresses) {
  while (const auto step = history.next_step()) {
    const auto& [format, from, size] = step->request;
    const pmc::code::JitPiece piece = parse_jit_piece(Bytes(text.substr(0, size)), format, from);
    if (!is_answer_to(step->request, piece)) std::abort();
    if (piece.flaw != pmc::code::JitFlaw::none) return false;
    history.accept(*step, piece, pmc::kSecond);
    for (const pmc::code::JitEntry& entry : piece.entries) {
      if (addresses.size() < 64) addresses.push_back(entry.start + entry.size / 2);
    }
  }
  return true;
}

void follow_jit_file(JitFormat format, const std::string& text) {
  JitHistory history(format);
  std::vector<std::uint64_t> addresses;
  history.grow(text.size() / 2, {1, 2});
  if (!read_jit_file(history, text, addresses)) return;
  history.forget_old_entries();
  history.grow(text.size(), {3, 4});
  if (!read_jit_file(history, text, addresses)) return;
  std::ranges::sort(addresses);
  history.recover(addresses);
  if (!read_jit_file(history, text, addresses)) return;
  JitHistory::Place place;
  for (const std::uint64_t address : addresses) {
    history.find(address, 3, place);
    const JitHistory::Match match = place.during(3, 5);
    if (match.kind == JitHistory::Match::unread) std::abort();
    if (match.kind == JitHistory::Match::found && address - match.code.start >= match.code.size) std::abort();
  }
}

/// The bytes are the entries of an answer from a worker that a map has taken over.
void take_any_answer(const std::string& text) {
  pmc::ByteCursor cursor(text);
  JitHistory history(JitFormat::jitdump);
  history.grow(UINT16_MAX, {1, 2});
  pmc::code::JitPiece piece{.reached = cursor.take<std::uint16_t>()};
  while (cursor.left() > 0) {
    piece.entries.push_back({cursor.take<std::uint64_t>(), cursor.take_byte(), cursor.take<pmc::Nanos>(),
                             cursor.take<std::uint16_t>(), cursor.take<std::uint32_t>(), cursor.take_byte()});
    piece.names += cursor.take_text(piece.entries.back().name_size);
  }
  const JitHistory::Step step = *history.next_step();
  if (!is_answer_to(step.request, piece)) return;
  history.accept(step, piece, pmc::kSecond);
  JitHistory::Place place;
  for (const pmc::code::JitEntry& entry : piece.entries) {
    history.find(entry.start, 3, place);
    if (place.during(3, 5).kind == JitHistory::Match::absent) std::abort();
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string text(reinterpret_cast<const char*>(data), size);
  follow_jit_file(JitFormat::perf_map, text);
  follow_jit_file(JitFormat::jitdump, std::string("DTiJ\1\0\0\0\x28\0\0\0", 12) + text);
  take_any_answer(text);
  const pmc::os::Fd file(memfd_create("kallsyms", MFD_CLOEXEC));
  if (!pmc::os::write_all(file.get(), text)) std::abort();
  read_kallsyms("/proc/self/fd/" + std::to_string(file.get()), true);
  pmc::process::MapsParser().parse(text);
  pmc::process::parse_modules(text);
  pmc::process::container_in_path(text);
  pmc::text::shorten(text, size % 61);
  return 0;
}
