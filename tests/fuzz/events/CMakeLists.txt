# SPDX-License-Identifier: GPL-2.0-or-later
pmc_fuzzer(event_names pmc_events)
pmc_fuzzer(marker_datagram pmc_markers)
