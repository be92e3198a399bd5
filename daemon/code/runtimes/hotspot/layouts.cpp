// SPDX-License-Identifier: GPL-2.0-or-later
// What a JVM's own tables say of its code cache and its methods.
#include <fmt/core.h>

#include <algorithm>

#include "code/runtimes/hotspot/hotspot.h"
#include "code/runtimes/hotspot/vm_tables.h"
#include "code/unwind/machine.h"

namespace pmc::runtimes::hotspot {
namespace {

/// The tables tell offsets, but not what a field means or how frames are laid out.
constexpr std::array<std::uint64_t, 4> kKnownVersions{11, 17, 21, 25};
constexpr std::uint64_t kFirstCompact = 25;

constexpr const char* kApproximateLeaves =
    "Inlined Java methods and their lines are approximate at the top of a stack; for exact ones, run java "
    "with "
    "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints";

std::string unknown_jvm(const std::string& which) {
  return fmt::format("Java frames are missing for {}; pmcsample knows HotSpot 11, 17, 21 and 25", which);
}

/// Returns false if they are too many.
bool find_heaps(VmTables& tables, Memory& memory, pmcs_hotspot_layout& layout) {
  const std::uint64_t list = memory.get(tables.need("CodeCache::_heaps"));
  const auto count = memory.get<std::uint32_t>(
      list + tables.need({"GrowableArrayBase::_len", "GenericGrowableArray::_len"}));
  const std::uint64_t pointers = memory.get(list + tables.need("GrowableArray<int>::_data"));
  if (count == 0 || count > PMCS_HOTSPOT_HEAPS) return false;
  for (std::uint32_t index = 0; index < count; ++index) {
    const std::uint64_t heap = memory.get(pointers + 8ULL * index);
    const std::uint64_t space = heap + tables.need("CodeHeap::_memory");
    std::span(layout.heaps)[index] = {
        memory.get(space + tables.need("VirtualSpace::_low_boundary")),
        memory.get(space + tables.need("VirtualSpace::_high_boundary")),
        memory.get(heap + tables.need("CodeHeap::_segmap") + tables.need("VirtualSpace::_low_boundary"))};
    layout.segment_shift = memory.get<std::uint8_t>(heap + tables.need("CodeHeap::_log2_segment_size"));
  }
  return true;
}

void find_offsets(VmTables& tables, pmcs_hotspot_layout& layout) {
  const auto offset = [&](auto... names) { return static_cast<__u16>(tables.need({names...})); };
  layout.block_bytes = static_cast<__u8>(offset("HeapBlock"));
  layout.block_used = static_cast<__u8>(offset("HeapBlock::_header") + offset("HeapBlock::Header::_used"));
  layout.nmethod_bytes = offset("nmethod");
  layout.blob_name = offset("CodeBlob::_name");
  layout.blob_size = offset("CodeBlob::_size");
  layout.blob_header_size = offset("CodeBlob::_header_size");
  layout.blob_code = offset("CodeBlob::_code_begin", "CodeBlob::_code_offset");
  layout.blob_frame_complete = offset("CodeBlob::_frame_complete_offset");
  layout.blob_frame_size = offset("CodeBlob::_frame_size");
  layout.nmethod_method = offset("CompiledMethod::_method", "nmethod::_method");
  layout.nmethod_compile_id = offset("nmethod::_compile_id");
  layout.nmethod_deopt_handler =
      offset("CompiledMethod::_deopt_handler_begin", "nmethod::_deopt_handler_offset");
  layout.nmethod_deopt_mh_handler =
      offset("CompiledMethod::_deopt_mh_handler_begin", "nmethod::_deopt_mh_handler_offset");
  layout.nmethod_original_pc = offset("nmethod::_orig_pc_offset");
  layout.method_const = offset("Method::_constMethod");
  layout.const_pool = offset("ConstMethod::_constants");
  layout.const_name_index = offset("ConstMethod::_name_index");
  layout.const_signature_index = offset("ConstMethod::_signature_index");
  layout.pool_holder = offset("ConstantPool::_pool_holder");
  layout.pool_entries = offset("ConstantPool");
  layout.class_name = offset("Klass::_name");
  layout.symbol_length = offset("Symbol::_length");
  layout.symbol_body = offset("Symbol::_body");
}

void find_facts(VmTables& tables, Facts& facts) {
  if (facts.version >= kFirstCompact) {
    facts.blob_relocation_size = tables.need("CodeBlob::_relocation_size");
    facts.blob_mutable_data = tables.need("CodeBlob::_mutable_data");
    facts.nmethod_immutable_data = tables.need("nmethod::_immutable_data");
    facts.nmethod_scopes = facts.nmethod_pcs_end = tables.need("nmethod::_scopes_data_offset");
  } else {
    facts.nmethod_metadata = tables.need("nmethod::_metadata_offset");
    facts.nmethod_scopes = tables.need("CompiledMethod::_scopes_data_begin");
    facts.nmethod_pcs_end = tables.need("nmethod::_dependencies_offset");
  }
  facts.nmethod_pcs = tables.need("nmethod::_scopes_pcs_offset");
  facts.pc_bytes = tables.need("PcDesc");
  facts.pc_offset = tables.need("PcDesc::_pc_offset");
  facts.pc_scope = tables.need("PcDesc::_scope_decode_offset");
  facts.const_bytes = tables.need("ConstMethod");
  facts.const_flags = tables.need({"ConstMethod::_flags", "ConstMethod::_flags._flags"});
  facts.const_code_size = tables.need("ConstMethod::_code_size");
  facts.pool_source_file = tables.find("ConstantPool::_source_file_name_index");
  if (facts.pool_source_file == 0)
    facts.class_source_file = tables.need("InstanceKlass::_source_file_name_index");
}

/// The address of one of the counters that jstat shows, or 0.
std::uint64_t find_counter(const VmTables& tables, Memory& memory, std::string_view name) {
  constexpr std::uint32_t kMostCounters = 4096;
  const std::uint64_t prologue = memory.get(tables.find("PerfMemory::_prologue"));
  const auto number = [&](std::uint64_t at, const char* field) {
    return memory.get<std::uint32_t>(at + tables.find(field));
  };
  std::uint64_t entry = prologue + number(prologue, "PerfDataPrologue::entry_offset");
  for (std::uint32_t left = std::min(number(prologue, "PerfDataPrologue::num_entries"), kMostCounters);
       left > 0; --left, entry += number(entry, "PerfDataEntry::entry_length")) {
    if (memory.c_string(entry + number(entry, "PerfDataEntry::name_offset"), name.size() + 1) == name)
      return entry + number(entry, "PerfDataEntry::data_offset");
  }
  return 0;
}

/// Classes are unloaded only by a collection, so without the counters the number of those stands in.
std::uint64_t find_epoch(VmTables& tables, Memory& memory) {
  if (const std::uint64_t unloaded = find_counter(tables, memory, "java.cls.unloadedClasses"))
    return unloaded;
  return memory.get(tables.need("Universe::_collectedHeap")) +
         tables.need("CollectedHeap::_total_collections");
}

bool is_flag_set(const VmTables& tables, Memory& memory, std::string_view name) {
  constexpr std::uint64_t kMostFlags = 4096;
  const std::uint64_t flags = memory.get(tables.find("JVMFlag::flags"));
  for (std::uint64_t index = 0; index < std::min(memory.get(tables.find("JVMFlag::numFlags")), kMostFlags);
       ++index) {
    const std::uint64_t flag = flags + index * tables.find("JVMFlag");
    if (memory.c_string(memory.get(flag + tables.find("JVMFlag::_name")), name.size() + 1) == name)
      return memory.get<std::uint8_t>(memory.get(flag + tables.find("JVMFlag::_addr"))) != 0;
  }
  return false;
}

}  // namespace

Recognition recognise(Program& program) {
  Recognition found{.kind = PMCS_RUNTIME_HOTSPOT};
  TableAddresses addresses{};
  for (std::size_t index = 0; index < addresses.size(); ++index)
    addresses.at(index) = program.symbol(kTableSymbolNames.at(index)).value_or(Span()).start;
  if (std::ranges::count(addresses, 0) > 0) found.problem = unknown_jvm("a JVM without its tables");
  if (unwind::kThisMachine.is_arm64())
    found.problem = "Java frames are missing; pmcsample walks them on x86-64 only";
  found.facts = pack(addresses);
  return found;
}

Attachment attach(const Recognition& file, std::uint64_t bias, Memory& memory) {
  VmTables tables(unpack<TableAddresses>(file.facts), bias, memory);
  pmcs_hotspot_layout layout{};
  // The call stub is made after the code cache, and before any Java code runs.
  layout.call_stub_return = memory.get(tables.find("StubRoutines::_call_stub_return_address"));
  if (layout.call_stub_return == 0) return {};
  Facts facts{.version = memory.get<std::uint32_t>(tables.find("Abstract_VM_Version::_vm_major_version"))};
  if (std::ranges::count(kKnownVersions, facts.version) == 0)
    return {.problem = unknown_jvm(fmt::format("HotSpot {}", facts.version))};
  if (memory.get(tables.find("Universe::_collectedHeap")) == 0) return {};

  layout.is_compact = facts.version >= kFirstCompact ? 1 : 0;
  const bool has_heaps = find_heaps(tables, memory, layout);
  find_offsets(tables, layout);
  find_facts(tables, facts);
  facts.epoch = find_epoch(tables, memory);
  constexpr std::size_t kLongestHeader = 504;
  if (!has_heaps || !tables.missing().empty() ||
      layout.block_bytes + layout.nmethod_bytes > int{kLongestHeader})
    return {.problem = unknown_jvm(fmt::format("this build of HotSpot {}", facts.version))};
  pmcs_runtime runtime{.kind = PMCS_RUNTIME_HOTSPOT};
  runtime.hotspot = layout;
  return {.layout = pack(runtime),
          .note = is_flag_set(tables, memory, "DebugNonSafepoints") ? "" : kApproximateLeaves,
          .facts = pack(facts),
          .epoch = memory.get<std::uint32_t>(facts.epoch)};
}

}  // namespace pmc::runtimes::hotspot
