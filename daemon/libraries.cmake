# SPDX-License-Identifier: GPL-2.0-or-later
# How a wing's CMakeLists.txt names its libraries. There, ${wing} is the target of its needs.

function(pmc_missing name)
  set_property(GLOBAL APPEND PROPERTY PMC_MISSING ${name})
endfunction()

# pmc_packages(NAME...) adds libraries by their names in pkg-config.
function(pmc_packages)
  foreach(package IN LISTS ARGN)
    pkg_check_modules(package_${package} QUIET IMPORTED_TARGET GLOBAL ${package})
    if(package_${package}_FOUND)
      target_link_libraries(${wing} INTERFACE PkgConfig::package_${package})
    else()
      pmc_missing(${package})
    endif()
  endforeach()
endfunction()

# pmc_headers(NAME HEADER) adds a library that has only headers.
function(pmc_headers name header)
  find_path(${name}_include ${header})
  if(${name}_include)
    target_include_directories(${wing} SYSTEM INTERFACE ${${name}_include})
  else()
    pmc_missing(${name})
  endif()
endfunction()

# pmc_plain_library(NAME HEADER) adds one that pkg-config does not know.
function(pmc_plain_library name header)
  pmc_headers(${name} ${header})
  find_library(${name}_library ${name})
  if(${name}_library)
    target_link_libraries(${wing} INTERFACE ${${name}_library})
  else()
    pmc_missing(${name})
  endif()
endfunction()

# pmc_load_late(NAME FILE NEED) has the wing load a library at its first use, as PMC_SONAME_NAME. NEED is
# `required` or `optional`, for the packaging.
function(pmc_load_late name file need)
  execute_process(COMMAND ${CMAKE_COMMAND} -E env LC_ALL=C ${CMAKE_READELF} --dynamic ${file}
                  OUTPUT_VARIABLE dynamic COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "soname: .([^]]+)" soname "${dynamic}")
  target_compile_definitions(${wing} INTERFACE PMC_SONAME_${name}="${CMAKE_MATCH_1}")
  target_link_libraries(${wing} INTERFACE ${CMAKE_DL_LIBS})
  cmake_path(REPLACE_FILENAME file ${CMAKE_MATCH_1} OUTPUT_VARIABLE loaded)
  set_property(GLOBAL APPEND_STRING PROPERTY PMC_LAZY_LIBRARIES "${need} ${loaded}\n")
endfunction()

# pmc_lazy_library(NAME HEADER NEED) finds such a library.
function(pmc_lazy_library name header need)
  pmc_headers(${name} ${header})
  find_library(${name}_library lib${name}.so)
  if(NOT ${name}_library)
    pmc_missing(${name})
    return()
  endif()
  set(file ${${name}_library})
  # Some distributions put a linker script there, and the library under a name with its version.
  file(READ ${file} magic LIMIT 4 HEX)
  if(NOT magic STREQUAL 7f454c46)
    cmake_path(REPLACE_FILENAME file "lib${name}-[0-9]*.so")
    file(GLOB file ${file})
    list(GET file -1 file)
  endif()
  pmc_load_late(${name} ${file} ${need})
endfunction()

# Stops with all that is missing. Otherwise it lists the files that are loaded late for the packaging, since
# ldd does not show them.
function(pmc_finish_libraries)
  get_property(missing GLOBAL PROPERTY PMC_MISSING)
  if(missing)
    list(REMOVE_DUPLICATES missing)
    list(JOIN missing ", " missing)
    message(FATAL_ERROR "The development files of these libraries are missing: ${missing}. "
                        "On Debian, run: scripts/install-packages build")
  endif()
  get_property(lazy GLOBAL PROPERTY PMC_LAZY_LIBRARIES)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/lazy-libraries.txt CONTENT "${lazy}" @ONLY)
endfunction()
