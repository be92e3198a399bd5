// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/runtimes/hotspot/vm_tables.h"

namespace pmc::runtimes::hotspot {

VmTables::VmTables(const TableAddresses& symbols, std::uint64_t bias, Memory& memory) {
  constexpr std::size_t kMostEntries = 4096;
  constexpr std::size_t kLongestName = 96;
  TableAddresses value{};
  for (std::size_t index = 0; index < value.size(); ++index)
    value.at(index) = memory.get(symbols.at(index) + bias);
  const auto name_at = [&](std::uint64_t pointer) {
    return memory.c_string(memory.get(pointer), kLongestName);
  };
  for (std::size_t index = 0; index < kMostEntries && value[kFieldStride] != 0; ++index) {
    const std::uint64_t entry = value[kFields] + index * value[kFieldStride];
    const std::string type = name_at(entry + value[kFieldType]);
    if (type.empty()) break;
    const bool is_static = memory.get<std::int32_t>(entry + value[kFieldIsStatic]) != 0;
    values_[type + "::" + name_at(entry + value[kFieldName])] =
        memory.get(entry + value.at(is_static ? kFieldAddress : kFieldOffset));
  }
  for (std::size_t index = 0; index < kMostEntries && value[kTypeStride] != 0; ++index) {
    const std::uint64_t entry = value[kTypes] + index * value[kTypeStride];
    const std::string type = name_at(entry + value[kTypeName]);
    if (type.empty()) break;
    values_[type] = memory.get(entry + value[kTypeSize]);
  }
}

std::uint64_t VmTables::need(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const auto found = values_.find(name); found != values_.end()) return found->second;
  }
  if (missing_.empty()) missing_ = *names.begin();
  return 0;
}

std::uint64_t VmTables::find(const char* name) const {
  const auto found = values_.find(name);
  return found != values_.end() ? found->second : 0;
}

}  // namespace pmc::runtimes::hotspot
