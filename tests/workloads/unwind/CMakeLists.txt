# SPDX-License-Identifier: GPL-2.0-or-later
# frames(NAME FLAG...) builds frames.c with those flags.
function(frames name)
  pmc_test_program(${name} frames.c odd_frames.S)
  target_compile_options(${name} PRIVATE -O2 -fno-optimize-sibling-calls ${ARGN})
  target_link_options(${name} PRIVATE -Wl,-z,lazy ${ARGN})
  target_link_libraries(${name} PRIVATE Threads::Threads)
endfunction()

frames(frames-plain -fomit-frame-pointer)
frames(frames-static -fomit-frame-pointer -static)
frames(frames-fp -fno-omit-frame-pointer -static)
# Only a compressed .debug_frame describes this one's functions, and nothing its PLT.
frames(frames-debug -fomit-frame-pointer -fno-asynchronous-unwind-tables -g -gz -Wl,--no-ld-generated-unwind-info)

pmc_test_program(frames-32 frames_32.S)
target_compile_options(frames-32 PRIVATE -m32)
target_link_options(frames-32 PRIVATE -m32 -static -nostdlib)

pmc_test_program(unwind-table unwind_table.cpp)
pmc_use(unwind-table code symbolizer)
