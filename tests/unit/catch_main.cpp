// SPDX-License-Identifier: GPL-2.0-or-later
// Version 2 of Catch2 makes its main() here; version 3 brings its own.
#define CATCH_CONFIG_MAIN
#include "catch.h"
