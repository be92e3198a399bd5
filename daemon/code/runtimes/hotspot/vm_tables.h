// SPDX-License-Identifier: GPL-2.0-or-later
// The tables in which a JVM describes its own structures to debuggers.
#pragma once

#include <map>

#include "code/runtimes/memory.h"

namespace pmc::runtimes::hotspot {

/// The exported variables that tell where those tables are, and how their entries are laid out.
enum TableSymbol : std::uint8_t {
  kFields,
  kFieldStride,
  kFieldType,
  kFieldName,
  kFieldIsStatic,
  kFieldOffset,
  kFieldAddress,
  kTypes,
  kTypeStride,
  kTypeName,
  kTypeSize,
  kTableSymbols
};
inline constexpr std::array<const char*, kTableSymbols> kTableSymbolNames{
    "gHotSpotVMStructs",
    "gHotSpotVMStructEntryArrayStride",
    "gHotSpotVMStructEntryTypeNameOffset",
    "gHotSpotVMStructEntryFieldNameOffset",
    "gHotSpotVMStructEntryIsStaticOffset",
    "gHotSpotVMStructEntryOffsetOffset",
    "gHotSpotVMStructEntryAddressOffset",
    "gHotSpotVMTypes",
    "gHotSpotVMTypeEntryArrayStride",
    "gHotSpotVMTypeEntryTypeNameOffset",
    "gHotSpotVMTypeEntrySizeOffset"};
using TableAddresses = std::array<std::uint64_t, kTableSymbols>;

class VmTables {
 public:
  /// They are empty until the JVM's library has been initialised.
  VmTables(const TableAddresses& symbols, std::uint64_t bias, Memory& memory);

  /// "Type::field" gives its offset, or the address of a static one, and "Type" its size. Fields move between
  /// types, so the first name that is there counts. If none is, it gives 0 and notes that.
  std::uint64_t need(std::initializer_list<const char*> names);
  std::uint64_t need(const char* name) { return need({name}); }
  /// It gives 0 if the name is not there.
  [[nodiscard]] std::uint64_t find(const char* name) const;
  /// The first name that was needed in vain, or nothing.
  [[nodiscard]] const std::string& missing() const { return missing_; }

 private:
  std::map<std::string, std::uint64_t, std::less<>> values_;
  std::string missing_;
};

}  // namespace pmc::runtimes::hotspot
