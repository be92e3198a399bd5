# SPDX-License-Identifier: GPL-2.0-or-later
pmc_unit_test(events events)
target_link_libraries(events_test PRIVATE pfm)
