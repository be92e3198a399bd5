// SPDX-License-Identifier: GPL-2.0-or-later
#include <elf.h>

#include "code/table_requests.h"
#include "symbolizer/archive_tables.h"
#include "symbolizer/cfi/compile.h"
#include "symbolizer/elf/debug_files.h"
#include "symbolizer/elf/identity.h"
#include "symbolizer/operations.h"
#include "symbolizer/runtimes/elf_program.h"
#include "symbolizer/symbols/demangle.h"
#include "symbolizer/symbols/file_names.h"

namespace pmc::symbolizer {
namespace {

using code::TablesReply;
using symbols::BadFile;
using symbols::DebugFile;
using symbols::ElfFile;

const ElfFile* file_or_null(const std::optional<ElfFile>& file) {
  return file ? &*file : nullptr;
}

symbols::WorkFile work_file_of_call() {
  return [scratch = std::make_shared<std::optional<code::Descriptor>>()] {
    if (!*scratch) *scratch = ask_client({.kind = code::FileRequest::Kind::scratch}).file;
    return (*scratch)->get();
  };
}

void add_name_table(TablesReply& reply, const symbols::Bytes& table) {
  if (table.fd() < 0) {
    reply.names = table.text(0, table.size());
  } else {
    reply.scratch_offset = table.start();
    reply.scratch_size = table.size();
  }
}

void add_name_table(TablesReply& reply, const ElfFile* program, const DebugFile& debug) {
  const symbols::WorkFile work_file = work_file_of_call();
  add_name_table(reply,
                 symbols::make_name_table(program, file_or_null(debug.file), debug.refused, work_file));
}

TablesReply load_archive(const symbols::Bytes& archive, std::span<const symbols::ArchiveMember> members,
                         bool unwind_table) {
  TablesReply reply{.identity = symbols::identity_by_contents(archive)};
  const symbols::WorkFile work_file = work_file_of_call();
  add_name_table(reply, archive_name_table(members, archive.size(), work_file));
  try {
    if (auto table = unwind_table ? archive_unwind_table(members) : std::nullopt)
      reply.unwind_words = std::move(*table).parts().first;
  } catch (const Error&) {
    // The names are of use without it.
  }
  return reply;
}

void add_unwind_table(TablesReply& reply, const ElfFile& program, const ElfFile* debug) try {
  if (auto table = unwind::compile(program, debug))
    std::tie(reply.unwind_words, reply.calls) = std::move(*table).parts();
} catch (const Error&) {
  // The names are of use without it.
}

/// A build's identity has only parts of its code, so its frame information is compared too.
bool client_has_table(const std::string& identity, const ElfFile& program, const DebugFile& debug) try {
  std::string sources = debug.file ? std::to_string(debug.file->bytes().size()) : "";
  if (const auto* frames = program.section(".eh_frame"); frames != nullptr && !frames->compressed())
    sources += symbols::identity_by_contents(program.contents(*frames));
  return ask_client({code::FileRequest::Kind::kept_table, sources, identity}).place == 1;
} catch (const BadFile&) {
  return false;
}

bool holds_runtime(const ElfFile& program) try {
  return ElfProgram(program).runtime() != nullptr;
} catch (const BadFile&) {
  return false;
}

TablesReply load_tables(const code::LoadRequest& request) {
  TablesReply reply;
  try {
    const auto bytes = symbols::Bytes::of_borrowed(request.file.get(), request.size);
    if (const auto members = symbols::mappable_members(bytes); !members.empty())
      return load_archive(bytes, members, request.unwind_table);
    reply.not_elf = !ElfFile::has_magic(bytes);
    const ElfFile program(bytes);
    reply.identity = symbols::identity_of(program);
    const std::string build_id = program.build_id();
    const DebugFile debug = request.fetched ? DebugFile{symbols::try_elf(request.fetched.duplicate())}
                                            : symbols::find_debug_file(build_id, &program, ask_client);
    if (request.fetched && (!debug.file || debug.file->build_id() != build_id ||
                            !symbols::has_same_layout(*debug.file, program)))
      return reply;
    add_name_table(reply, &program, debug);
    if (request.fetched && program.build_id() != build_id) return {};  // It was rewritten meanwhile.
    reply.holds_runtime = request.unwind_table && holds_runtime(program);
    if (request.unwind_table && !client_has_table(reply.identity, program, debug))
      add_unwind_table(reply, program, file_or_null(debug.file));
  } catch (const BadFile& damage) {
    reply.damage = damage.what();
  }
  return reply;
}

TablesReply load_vdso_tables(const code::VdsoRequest& request) try {
  const ElfFile vdso = symbols::own_vdso();
  TablesReply reply{.identity = symbols::identity_of(vdso)};
  add_name_table(reply, &vdso, {});
  if (request.unwind_table) add_unwind_table(reply, vdso, nullptr);
  return reply;
} catch (const BadFile& damage) {
  return {.damage = damage.what()};
}

TablesReply load_stored_symbols(const code::StoredSymbolsRequest& request) {
  const symbols::Build build = symbols::find_build(request.module, ask_client);
  TablesReply reply;
  if (build.debug.file || (build.code && (request.even_stripped || build.code->section_of_type(SHT_SYMTAB))))
    add_name_table(reply, file_or_null(build.code), build.debug);
  return reply;
}

code::DemangleReply demangle_names(const code::DemangleRequest& request) {
  code::DemangleReply reply = symbols::demangle_batch(request);
  if (symbols::heap_is_in_doubt()) end_after_reply();
  return reply;
}

}  // namespace

void add_table_operations(Operations& operations) {
  operations.add(load_tables);
  operations.add(load_vdso_tables);
  operations.add(load_stored_symbols);
  operations.add(demangle_names);
}

}  // namespace pmc::symbolizer
