# SPDX-License-Identifier: GPL-2.0-or-later
# The build type Quick. Without optimisation most time goes on headers, so each is read as seldom as can be.

set(common_source ${PROJECT_BINARY_DIR}/common_headers.cpp)
file(CONFIGURE OUTPUT ${common_source} CONTENT "")
add_library(common_headers OBJECT ${common_source})
target_link_libraries(common_headers PRIVATE Threads::Threads)
target_precompile_headers(common_headers PRIVATE
  <algorithm> <array> <atomic> <charconv> <chrono> <cmath> <deque> <filesystem> <functional> <map> <memory>
  <mutex> <numeric> <optional> <set> <span> <sstream> <string> <thread> <unordered_map> <variant> <vector>)

get_property(parts GLOBAL PROPERTY PMC_PARTS)
foreach(part IN LISTS parts)
  if(part MATCHES "^pmc_(code[.](jit|tables|unwind)|symbolizer[.](cfi|symbols))$")
    # These read whole symbol tables and frame sections.
    target_compile_options(${part} PRIVATE -O1)
  elseif(NOT part MATCHES "^pmc_pmcctl")
    # The flags of ncurses change what the C library's headers declare.
    target_precompile_headers(${part} REUSE_FROM common_headers)
  endif()
endforeach()
