# SPDX-License-Identifier: GPL-2.0-or-later
pmc_fuzzer(worker_answers code)
pmc_fuzzer(client_requests symbolizer)
