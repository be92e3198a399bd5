# SPDX-License-Identifier: GPL-2.0-or-later
pmc_fuzzer(event_names events)
pmc_fuzzer(marker_datagram collect)
