# SPDX-License-Identifier: GPL-2.0-or-later
pmc_packages(fmt spdlog libxxhash)

# The perf source's BPF programs, for Python's frames and for waits. A build without them says what it lacks.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  file(GLOB versioned_clangs RELATIVE /usr/bin /usr/bin/clang-[0-9]*)
  find_program(BPF_CLANG NAMES clang ${versioned_clangs})
  find_path(bpf_include bpf/bpf_core_read.h)
  pkg_check_modules(libbpf QUIET libbpf>=1.0)
  if(BPF_CLANG AND bpf_include AND libbpf_FOUND)
    pmc_lazy_library(bpf bpf/libbpf.h required)
    cmake_path(GET PROJECT_SOURCE_DIR PARENT_PATH top)
    # Atomic operations need the third version of the instruction set, which older kernels lack.
    set(walker_cpu v1)
    set(waits_cpu v3)
    foreach(name walker waits)
      set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.bpf.o)
      list(APPEND objects ${object})
      # libbpf needs the debug data, which is to name no folder of this machine.
      add_custom_command(
        OUTPUT ${object}
        COMMAND ${BPF_CLANG} -target bpf -mcpu=${${name}_cpu} -O2 -g -Wall -Wextra -Wno-missing-field-initializers
                -ffile-prefix-map=${top}=. -fdebug-compilation-dir=. -I${top}/include -idirafter ${bpf_include}
                -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE} -MD -MF ${object}.d -c
                ${CMAKE_CURRENT_SOURCE_DIR}/bpf/${name}.bpf.c -o ${object}
        DEPENDS bpf/${name}.bpf.c
        DEPFILE ${object}.d)
    endforeach()
    add_custom_target(bpf_objects DEPENDS ${objects})
    add_dependencies(pmc_collect.bpf bpf_objects)
    target_compile_definitions(pmc_collect.bpf PRIVATE PMC_BPF_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
    set_source_files_properties(bpf/object.cpp DIRECTORY .. PROPERTIES OBJECT_DEPENDS "${objects}"
                                                                       SKIP_UNITY_BUILD_INCLUSION ON)
  else()
    message(WARNING "Without clang and libbpf-dev, Python's frames need the kernel module, and off-cpu costs more. "
                    "On Debian, run: scripts/install-packages build")
  endif()
endif()
