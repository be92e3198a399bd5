# SPDX-License-Identifier: GPL-2.0-or-later
pmc_stage(publish USES pmc_os pmc_text pmc_exports pmc_store PACKAGES libmicrohttpd fmt)
