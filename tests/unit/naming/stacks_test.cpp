// SPDX-License-Identifier: GPL-2.0-or-later
#include <cstring>

#include "code/unwind/machine.h"
#include "collect/stacks/stack_walker.h"
#include "unit/naming/sampled_process.h"

namespace pmc::testing {
namespace {

using Addresses = std::vector<std::uint64_t>;
using End = SampledStack::End;
constexpr std::uint64_t kCode = SampledProcess::kJitBase;

/// A program, and a runtime's code. That has frame pointers, and its offsets are its addresses.
struct WalkedProcess : Program, SampledProcess {
  WalkedProcess() {
    map(mapping_of(path));
    map();
  }
  /// The callers' offsets, and whether the stack is whole.
  std::pair<Addresses, bool> walk(SampledStack stack, Mode mode = Mode::user) {
    Sample taken = sample();
    taken.mode = mode;
    taken.stack = std::make_shared<SampledStack>(std::move(stack));
    std::pair<Addresses, bool> walked;
    const auto keep = [&](const collect::DeferredSample& /*sample*/, const aggregate::Callers& callers) {
      for (const CodeLocation& location : callers.locations) walked.first.push_back(location.offset);
      walked.second = !callers.truncated;
    };
    if (const aggregate::Callers* callers = walker.callers_of(taken)) {
      keep({}, *callers);
    } else {
      walker.defer(taken, nullptr, {}, keep);
      for (; !walker.deferred().empty(); usleep(1000)) walker.resume(keep);
    }
    return walked;
  }
  collect::StackWalker walker{attribution, 4, {}};
};

/// A copy of a stack on which each of these return addresses is in a frame record.
SampledStack copy_with(const Addresses& returns) {
  constexpr std::uint64_t kTop = 0x7000'0000;
  pmcs_registers registers{
      .pc = kCode, .known = PMCS_REGISTER_BIT(PMCS_REGISTER_SP) | PMCS_REGISTER_BIT(PMCS_REGISTER_FP)};
  registers.value[PMCS_REGISTER_SP] = registers.value[PMCS_REGISTER_FP] = kTop;
  Addresses words(sizeof registers / 8);
  std::memcpy(words.data(), &registers, sizeof registers);
  for (std::size_t i = 0; i < returns.size(); ++i)
    words.insert(words.end(), {i + 1 < returns.size() ? kTop + 16 * (i + 1) : 0, returns[i]});
  const auto bytes = std::as_bytes(std::span(words));
  return {.end = End::slice, .slice = {bytes.begin(), bytes.end()}};
}

struct SlowImage : Image {
  Unwinding unwinding() override {
    ++asked;
    return {.known = known};
  }
  std::vector<Frame> name(std::span<const std::uint64_t> /*offsets*/, FrameWriter& /*writer*/) override {
    return {};
  }
  bool known = false;
  int asked = 0;
};

}  // namespace

TEST_CASE("a stack's callers are the kernel's and then the user's, without the sampled frame") {
  constexpr std::uint64_t kKernel = 0xffff'f000'0000'0000;
  WalkedProcess process;
  process.feed(KernelCode{++process.now, kKernel, 64, true, false, "bpf_prog"});
  CHECK(process.walk({.user = {kCode, kCode + 1}}) == std::pair(Addresses{kCode + 1}, true));
  SampledStack stack{.kernel = {kKernel, kKernel + 5}, .user = {kCode, kCode + 1}};
  CHECK(process.walk(stack, Mode::kernel) == std::pair(Addresses{5, kCode, kCode + 1}, true));
  stack.kernel_cut = true;
  CHECK(process.walk(stack, Mode::kernel) == std::pair(Addresses{5}, false));
  CHECK(process.walker.totals().all == 3);
  CHECK(process.walker.totals().whole == 2);
}

TEST_CASE("a stack is cut where its frames cannot be trusted") {
  WalkedProcess process;
  CHECK(process.walk({.user = {kCode, kCode + 1, 0x1234, kCode + 2}}) ==
        std::pair(Addresses{kCode + 1}, false));
  // The module walked this one by ranges that it was never given.
  CHECK(process.walk({.user = {kCode, kCode + 1}, .generation = 7}) == std::pair(Addresses{}, false));
}

TEST_CASE("a chain of frame pointers is whole only if it ends at the entry point") {
  WalkedProcess process;
  const std::string outermost = GENERATE("_start", "main");
  const Symbol last = symbol(outermost);
  const std::string after_call = output_of("objdump --no-show-raw-insn --disassemble=" + outermost +
                                           " " NAMED_PROGRAM " | grep -A1 -m1 -wE 'call|bl' | tail -n 1");
  const std::uint64_t offset = std::stoull(after_call, nullptr, 16) - 1 - last.address + last.offset;
  CHECK(process.walk({.user = {kCode, SampledProcess::kFileBase + offset}, .end = End::unknown}) ==
        std::pair(Addresses{offset}, outermost == "_start"));
}

TEST_CASE("a copied stack is unwound up to the depth") {
  WalkedProcess process;
  CHECK(process.walk(copy_with({kCode + 11, kCode + 21})) ==
        std::pair(Addresses{kCode + 10, kCode + 20}, true));
  CHECK(process.walk(copy_with({kCode + 11, kCode + 21, kCode + 31, kCode + 41, kCode + 51})) ==
        std::pair(Addresses{kCode + 10, kCode + 20, kCode + 30}, false));
}

TEST_CASE("a deferred stack is walked by the mappings that its process had") {
  WalkedProcess process;
  const Symbol entry = symbol("_start");
  const std::uint64_t offset = entry.offset + entry.size - 1;
  // A file this large is not read before it is sampled.
  const Program large;
  std::filesystem::resize_file(large.path, 2 << 20);
  process.now += kSecond;
  process.map(SampledProcess::mapping_of(large.path));
  Sample sample = process.sample();
  sample.stack = std::make_shared<SampledStack>(
      SampledStack{.user = {kCode, kCode + 5, SampledProcess::kFileBase + offset}, .end = End::unknown});

  std::optional<aggregate::Callers> callers;
  const auto keep = [&](const collect::DeferredSample& /*sample*/, const aggregate::Callers& found) {
    callers = found;
  };
  if (const aggregate::Callers* at_once = process.walker.callers_of(sample)) {
    callers = *at_once;
  } else {
    process.walker.defer(sample, nullptr, {}, keep);
  }
  process.feed(Rename{++process.now, process.pid, process.pid, true, "next"});
  for (; !callers; usleep(1000)) process.walker.resume(keep);
  CHECK(!callers->truncated);
  CHECK(labels_of(process.named(callers->locations)).back() == fmt::format("app _start+{}", entry.size - 1));
  CHECK(process.walker.totals().all == 1);
}

TEST_CASE("an image is asked when first needed, asked every 10 ms until it answers, and let go when unused") {
  const auto image = std::make_shared<SlowImage>();
  collect::UnwindRules rules;
  CHECK(!rules.of(image, 0, false).known);
  CHECK(!rules.of(image, 1, true).known);
  image->known = true;
  CHECK(!rules.of(image, 9 * kMillisecond, true).known);
  CHECK(rules.of(image, 11 * kMillisecond, true).known);
  CHECK(rules.of(image, kSecond, true).known);
  CHECK(image->asked == 3);
  rules.expire(2 * kSecond);
  CHECK(image.use_count() == 2);
  rules.expire(4 * kSecond);
  CHECK(image.use_count() == 1);
}

}  // namespace pmc::testing
