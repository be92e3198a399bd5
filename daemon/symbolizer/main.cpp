// SPDX-License-Identifier: GPL-2.0-or-later
#include "all_operations.h"
#include "symbolizer/worker.h"

int main() {
  return pmc::symbolizer::run_worker(pmc::symbolizer::all_operations());
}
