# SPDX-License-Identifier: GPL-2.0-or-later
pmc_stage(publish USES pmc_os pmc_text pmc_exports pmc_store PACKAGES cpp-httplib fmt)
# The header of cpp-httplib is slow to compile, and this file only calls into the library.
set_source_files_properties(http_message.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O0)
