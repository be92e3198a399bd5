# SPDX-License-Identifier: GPL-2.0-or-later
# Drives CMake for the programs and kbuild for the module. Nothing here installs packages.

BUILD ?= build
KDIR ?= /lib/modules/$(shell uname -r)/build
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
# Extra arguments for CMake's first run in a build folder.
CMAKE_FLAGS ?=
# For the sanitizers and fuzzers.
CLANGXX ?= $(shell scripts/newest clang++)

cmake_build = cmake --build $(1) --parallel $(JOBS) --target

.PHONY: all programs module test-programs tests sanitize threads fuzz bench install deb dist clean

# Empty if the module can be built.
no_module := $(shell env -u MAKEFLAGS $(MAKE) -s --no-print-directory -C kmod obstacle KDIR=$(abspath $(KDIR)))

all: programs
ifeq ($(no_module),)
all: module
else
all:
	@echo "The module was not built: $(no_module). pmcd works without it."
endif

$(BUILD)/build.ninja:
	cmake -S daemon -B $(BUILD) -G Ninja $(CMAKE_FLAGS)

$(BUILD)/sanitize/build.ninja:
	cmake -S daemon -B $(@D) -G Ninja -DCMAKE_BUILD_TYPE=Sanitize -DCMAKE_CXX_COMPILER=$(CLANGXX) $(CMAKE_FLAGS)

$(BUILD)/threads/build.ninja:
	cmake -S daemon -B $(@D) -G Ninja -DCMAKE_BUILD_TYPE=Threads -DCMAKE_CXX_COMPILER=$(CLANGXX) $(CMAKE_FLAGS)

programs: $(BUILD)/build.ninja
	$(call cmake_build,$(BUILD)) programs

module:
	$(if $(no_module),$(error $(no_module)))
	$(MAKE) -C kmod KDIR=$(abspath $(KDIR)) OUT=$(abspath $(BUILD))/kmod

test-programs: $(BUILD)/build.ninja
	cmake -S daemon -B $(BUILD) -DWITH_TESTS=ON >/dev/null
	$(call cmake_build,$(BUILD)) programs test_programs

tests: test-programs
	$(call cmake_build,$(BUILD)) unit_tests

sanitize: $(BUILD)/sanitize/build.ninja
	$(call cmake_build,$(BUILD)/sanitize) unit_tests

threads: $(BUILD)/threads/build.ninja
	$(call cmake_build,$(BUILD)/threads) programs threaded_unit_tests

fuzz: $(BUILD)/sanitize/build.ninja
	$(call cmake_build,$(BUILD)/sanitize) fuzzers

bench: test-programs
	$(call cmake_build,$(BUILD)) bench_programs
	for benchmark in tests/bench/*/run.py; do /usr/bin/python3 $$benchmark || exit; done

install: all
	scripts/packaging/install-files $(BUILD) "$(DESTDIR)" "$(PREFIX)" \
	  $(if $(no_module),,$(BUILD)/kmod/pmcsample.ko)

deb: programs
	scripts/packaging/build-debs $(BUILD)

dist: programs
	$(call cmake_build,$(BUILD)) launcher
	scripts/packaging/build-dist $(BUILD)

clean:
	rm -rf $(BUILD)
