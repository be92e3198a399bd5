// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/identify_request.h"
#include "symbolizer/elf/debug_files.h"
#include "symbolizer/elf/identity.h"
#include "symbolizer/operations.h"

namespace pmc::symbolizer {
namespace {

std::string identify(const code::IdentifyRequest& request) {
  const std::optional<symbols::ElfFile> file = symbols::try_elf(request.file.duplicate());
  return file && !file->build_id().empty() ? symbols::identity_of(*file) : "";
}

bool has_debug_file(const code::DebugFileRequest& request) try {
  const std::optional<symbols::ElfFile> file = symbols::try_elf(request.file.duplicate());
  return file && file->section(".debug_info") == nullptr &&
         symbols::find_debug_file(file->build_id(), &*file, ask_client).file.has_value();
} catch (const symbols::BadFile&) {
  return false;
}

}  // namespace

void add_identify_operations(Operations& operations) {
  operations.add(identify);
  operations.add(has_debug_file);
}

}  // namespace pmc::symbolizer
