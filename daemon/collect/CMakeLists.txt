# SPDX-License-Identifier: GPL-2.0-or-later
pmc_packages(fmt spdlog libxxhash)
