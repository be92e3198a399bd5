# SPDX-License-Identifier: GPL-2.0-or-later
pmc_test_program(recursion recursion.c)
target_compile_options(recursion PRIVATE -O2 -fomit-frame-pointer)
target_link_libraries(recursion PRIVATE Threads::Threads)

pmc_test_program(recursion_fp recursion.c)
target_compile_options(recursion_fp PRIVATE -O2 -fno-omit-frame-pointer)
target_link_libraries(recursion_fp PRIVATE Threads::Threads)

# Two libraries with the same layout, and frames of different sizes at the same addresses.
pmc_test_program(swap_plugins swap_plugins.c)
target_link_libraries(swap_plugins PRIVATE ${CMAKE_DL_LIBS})
foreach(bytes 256 512)
  add_library(plugin_${bytes} MODULE plugin.c)
  target_compile_options(plugin_${bytes} PRIVATE -O2 -fomit-frame-pointer -DFRAME_BYTES=${bytes})
  set_target_properties(plugin_${bytes} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  add_dependencies(test_programs plugin_${bytes})
endforeach()
