// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/runtimes/requests.h"
#include "symbolizer/elf/debug_files.h"
#include "symbolizer/operations.h"
#include "symbolizer/runtimes/elf_program.h"

namespace pmc::symbolizer {
namespace {

const runtimes::Runtime& known_runtime(std::uint32_t kind) {
  const runtimes::Runtime* runtime = runtimes::runtime_of_kind(kind);
  if (runtime == nullptr) throw code::BadMessage();
  return *runtime;
}

runtimes::Recognition recognise_runtime(const code::RecogniseRequest& request) try {
  const std::optional<symbols::ElfFile> file = symbols::try_elf(request.file.duplicate());
  if (!file) return {};
  ElfProgram program(*file);
  const runtimes::Runtime* runtime = program.runtime();
  // A mapping begins at a page, which may lie before its segment.
  const auto is_mapped = [&](const symbols::Segment& segment) {
    return (segment.flags & PF_X) != 0 && request.mapped_offset < segment.offset + segment.size;
  };
  const symbols::Layout layout = file->layout();
  const auto segment = std::ranges::find_if(layout.loads(), is_mapped);
  if (runtime == nullptr || segment == layout.loads().end()) return {};
  runtimes::Recognition found = runtime->recognise(program);
  found.mapped_address = segment->address - segment->offset + request.mapped_offset;
  return found;
} catch (const symbols::BadFile&) {
  return {};
}

runtimes::Attachment attach_to_runtime(const code::AttachRequest& request) {
  runtimes::ProcessMemory memory(request.memory.get());
  runtimes::Attachment found = known_runtime(request.file.kind).attach(request.file, request.bias, memory);
  return memory.has_ended() ? runtimes::Attachment() : found;
}

runtimes::Answers name_runtime_code(const code::RuntimeNamesRequest& request) {
  runtimes::ProcessMemory memory(request.memory.get());
  const auto layout = runtimes::unpack<pmcs_runtime>(request.layout);
  const auto reader = known_runtime(layout.kind).reader(layout, request.facts, memory);
  runtimes::Answers answers = runtimes::answer(*reader, memory, request.questions);
  return memory.has_ended() ? runtimes::Answers{.ended = true} : answers;
}

}  // namespace

void add_runtime_operations(Operations& operations) {
  operations.add(recognise_runtime);
  operations.add(attach_to_runtime);
  operations.add(name_runtime_code);
}

}  // namespace pmc::symbolizer
