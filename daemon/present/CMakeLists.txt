# SPDX-License-Identifier: GPL-2.0-or-later
pmc_packages(fmt libmd nlohmann_json zlib)
pmc_headers(protozero protozero/pbf_builder.hpp)

# The page's sources become string constants. The scripts share one scope, in this order.
function(read_page_sources variable)
  list(TRANSFORM ARGN PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/page/)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  foreach(source IN LISTS ARGN)
    file(READ ${source} text)
    string(APPEND all "${text}")
  endforeach()
  set(${variable} "${all}" PARENT_SCOPE)
endfunction()
read_page_sources(page_html page.html)
read_page_sources(page_style page.css)
read_page_sources(page_script words.js profile.js colours.js timeline.js flame.js table.js main.js)
configure_file(page_sources.h.in page_sources.h @ONLY)
target_include_directories(pmc_present.present PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
