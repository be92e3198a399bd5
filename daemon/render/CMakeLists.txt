# SPDX-License-Identifier: GPL-2.0-or-later
pmc_stage(render USES pmc_query PACKAGES nlohmann_json)
