// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/unwind/table.h"

#include <pmcsample/unwind_table.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>

#include "base/model/error.h"
#include "base/os/fd.h"
#include "base/os/file.h"
#include "code/unwind/frame_program.h"
#include "code/unwind/frame_section.h"
#include "code/unwind/stock_code.h"
#include "code/unwind/table_builder.h"

namespace pmc::unwind {
namespace {

/// Go's .debug_frame does not follow the frame pointer, but its frame pointers are sound. On arm64 they
/// pass over the callers of leaves, so there it serves to tell which functions those are.
bool is_written_in_go(const ElfHeaders& file) {
  return file.section(".go.buildinfo") || file.section(".note.go.buildid");
}

std::unique_ptr<FrameSection> find_debug_frame(const ElfHeaders& file, int debug_fd) {
  const bool is_go = is_written_in_go(file);
  if (is_go && !file.machine().is_arm64()) return nullptr;
  auto section = FrameSection::read_debug_frame(file);
  if (!section && debug_fd >= 0)
    section = FrameSection::read_debug_frame(ElfHeaders(debug_fd, file.machine()));
  if (section && is_go) section->keep_only_frameless();
  return section;
}

/// Inserts it where it starts in a gap, and ends it with the gap.
void fill_gap(std::vector<Fde>& sorted, Fde filler) {
  const auto next = std::ranges::upper_bound(sorted, filler.offset, {}, &Fde::offset);
  if (next != sorted.begin() && filler.offset - std::prev(next)->offset < std::prev(next)->size) return;
  if (next != sorted.end()) filler.size = std::min<uint64_t>(filler.size, next->offset - filler.offset);
  sorted.insert(next, filler);
}

/// The sections are freed on return, before the table is copied together.
void add_functions(const ElfHeaders& file, int debug_fd, Origin origin, TableBuilder& table) {
  std::vector<Fde> functions;
  const auto eh_frame = FrameSection::read_eh_frame(file);
  if (eh_frame) eh_frame->list(file, functions);
  std::unique_ptr<FrameSection> debug_frame;
  try {
    debug_frame = find_debug_frame(file, debug_fd);
    if (debug_frame) debug_frame->list(file, functions);
  } catch (const Error&) {
    // Beside an .eh_frame, it seldom adds much.
    if (functions.empty()) throw;
  }
  if (functions.empty() && origin == Origin::file) return;

  std::ranges::sort(functions, {}, &Fde::offset);
  const StockCode stock(file, origin);
  for (const Fde& filler : stock.functions()) fill_gap(functions, filler);
  for (const Fde& function : functions) run_frame_program(function, table);
}

std::optional<Table> compile_from(const Machine& machine, int fd, int debug_fd, Origin origin) {
  TableBuilder table(machine);
  add_functions(ElfHeaders(fd, machine), debug_fd, origin, table);
  return table.finish();
}

}  // namespace

Table::Table(std::vector<uint32_t> words) : words_(std::move(words)) {
  if (!pmcs_unwind_table_is_sound(header(), bytes().size())) throw Error("the unwind table is malformed");
}

const pmcs_unwind_header* Table::header() const {
  return reinterpret_cast<const pmcs_unwind_header*>(words_.data());
}

std::optional<Table> compile(int fd, int debug_fd) {
  return compile_for(kThisMachine, fd, debug_fd);
}

std::optional<Table> compile_for(const Machine& machine, int fd, int debug_fd) {
  return compile_from(machine, fd, debug_fd, Origin::file);
}

std::optional<Table> compile_vdso() {
  const auto* image = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
  if (!image) return std::nullopt;
  // The section headers come last, and are mapped with the rest.
  const size_t size = image->e_shoff + size_t{image->e_shnum} * image->e_shentsize;
  const os::Fd copy(memfd_create("vdso", MFD_CLOEXEC));
  if (!copy || !os::write_all(copy.get(), {reinterpret_cast<const char*>(image), size}))
    throw Error("the vdso cannot be copied: " + os::error_text(errno));
  return compile_from(kThisMachine, copy.get(), -1, Origin::vdso);
}

}  // namespace pmc::unwind
