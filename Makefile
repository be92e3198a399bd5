# SPDX-License-Identifier: GPL-2.0-or-later
# Drives CMake for the programs and kbuild for the module. Nothing here installs packages.

BUILD ?= build
KDIR ?= /lib/modules/$(shell uname -r)/build
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
# Extra arguments for CMake's first run in a build folder.
CMAKE_FLAGS ?=

cmake_build = cmake --build $(1) --parallel $(JOBS) --target

.PHONY: all programs module test-programs tests sanitize threads fuzz bench install deb clean

all: programs
ifneq ($(wildcard $(KDIR)/Makefile),)
all: module
else
all:
	@echo "No kernel headers in $(KDIR), so the module was not built. pmcd works without it."
	@echo "To build it, install linux-headers-$$(uname -r) or set KDIR."
endif

$(BUILD)/build.ninja:
	cmake -S daemon -B $(BUILD) -G Ninja $(CMAKE_FLAGS)

$(BUILD)/sanitize/build.ninja:
	cmake -S daemon -B $(@D) -G Ninja -DCMAKE_BUILD_TYPE=Sanitize -DCMAKE_CXX_COMPILER=clang++-19 $(CMAKE_FLAGS)

$(BUILD)/threads/build.ninja:
	cmake -S daemon -B $(@D) -G Ninja -DCMAKE_BUILD_TYPE=Threads -DCMAKE_CXX_COMPILER=clang++-19 $(CMAKE_FLAGS)

programs: $(BUILD)/build.ninja
	$(call cmake_build,$(BUILD)) programs

module:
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
	  $(if $(wildcard $(KDIR)/Makefile),$(BUILD)/kmod/pmcsample.ko)

deb: programs
	scripts/packaging/build-debs $(BUILD)

clean:
	rm -rf $(BUILD)
