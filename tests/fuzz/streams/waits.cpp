// SPDX-License-Identifier: GPL-2.0-or-later
// What /proc tells of a thread, and switches in any order, as lost records leave them.
#include <cstdlib>

#include "base/byte_cursor.h"
#include "base/os/process_tree.h"
#include "collect/waits/switch_replay.h"
#include "collect/waits/thread_reader.h"
#include "collect/waits/wait_counter.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace pmc;
  using namespace pmc::waits;
  static const KernelIndex kKernel("/dev/null");
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  parse_kernel_stack(text, kKernel);
  parse_system_call(text);
  os::parse_stat(text);

  SwitchReplay replay(8);
  replay.set_period(kMillisecond);
  Nanos now = kDay;
  replay.restart(now);
  std::vector<EndedWait> waits;
  for (ByteCursor steps(text); steps.left() >= 3;) {
    now += Nanos{1} << steps.take_byte() % 30U;
    const auto kind = static_cast<SchedulerStep::Kind>(steps.take_byte() % 7);
    const std::uint32_t tid = steps.take_byte() % 16;
    SchedulerStep step{now, kind, tid, tid, 0, std::make_unique<Sample>(Sample{.pid = tid, .tid = tid})};
    step.sample->stack = std::make_shared<SampledStack>();
    replay.take(step, waits);
  }
  WaitCounter counter(0, 1);
  std::vector<Record> records;
  for (EndedWait& ended : waits) {
    if (ended.wait.since > ended.wait.ready || ended.wait.ready > ended.wait.until) std::abort();
    counter.add_ended(std::move(ended), Wait::other, {kMillisecond}, records);
  }
  return 0;
}
