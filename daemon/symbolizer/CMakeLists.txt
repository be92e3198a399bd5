# SPDX-License-Identifier: GPL-2.0-or-later
pmc_packages(fmt libdw libelf liblzma libseccomp libxxhash libzstd zlib)
pmc_lazy_library(opcodes dis-asm.h required)
# The cross binutils for the other architecture have a libopcodes of their own.
if(opcodes_library)
  cmake_path(GET opcodes_library PARENT_PATH folder)
  file(GLOB cross_opcodes ${folder}/libopcodes-*-arm64.so ${folder}/libopcodes-*-amd64.so)
  if(cross_opcodes)
    list(GET cross_opcodes -1 cross_opcodes)
    pmc_load_late(cross_opcodes ${cross_opcodes} optional)
  endif()
endif()

pmc_plain_library(iberty libiberty/demangle.h)
pmc_plain_library(Zydis Zydis/Zydis.h)

# NAME_operations.cpp defines add_NAME_operations().
file(GLOB files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *_operations.cpp)
list(TRANSFORM files REPLACE ".cpp$" "")
foreach(file IN LISTS files)
  string(APPEND declarations "void add_${file}(Operations& operations);\n")
  string(APPEND calls "  add_${file}(operations);\n")
endforeach()
file(CONFIGURE OUTPUT all_operations.h CONTENT "#pragma once
#include \"symbolizer/operations.h\"
namespace pmc::symbolizer {
${declarations}inline Operations all_operations() {
  Operations operations;
${calls}  return operations;
}
}
")
target_include_directories(${wing} INTERFACE ${CMAKE_CURRENT_BINARY_DIR})
