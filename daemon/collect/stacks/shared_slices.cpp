// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/stacks/shared_slices.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "collect/source/slice_pool.h"

namespace pmc::collect {
namespace {

constexpr std::size_t kComparedAtOnce = 256;

std::size_t common_ending(std::span<const std::byte> a, std::span<const std::byte> b) {
  std::size_t bytes = kComparedAtOnce;
  while (bytes <= std::min(a.size(), b.size()) &&
         std::memcmp(a.last(bytes).data(), b.last(bytes).data(), kComparedAtOnce) == 0)
    bytes += kComparedAtOnce;
  return bytes - kComparedAtOnce;
}

/// Others may hold the stack, so it is never changed in place.
std::shared_ptr<SampledStack> with_slice(const SampledStack& stack, std::span<const std::byte> inner,
                                         std::span<const std::byte> outer) {
  const std::shared_ptr<SampledStack> copy = source::make_stack();
  *copy = {stack.kernel, stack.user,  stack.kernel_cut, stack.kernel_gap, stack.is_later, stack.end,
           {},           stack.chain, stack.generation, stack.start_time, stack.exec_id,  stack.runtime};
  source::reserve_slice(*copy, inner.size() + outer.size());
  for (const std::span<const std::byte> part : {inner, outer})
    copy->slice.insert(copy->slice.end(), part.begin(), part.end());
  return copy;
}

}  // namespace

std::size_t SharedSlices::share(Sample& sample) {
  if (!sample.stack || sample.stack->slice.size() < 8 * kComparedAtOnce) return 0;
  const std::span<const std::byte> slice = sample.stack->slice;
  std::shared_ptr<const SampledStack>& latest = latest_whole_[sample.tid];
  // The registers at its start always stay.
  const std::size_t common = latest ? common_ending(slice.subspan(kComparedAtOnce), latest->slice) : 0;
  if (2 * common <= slice.size()) {
    latest = sample.stack;
    return 0;
  }
  sample.stack = with_slice(*sample.stack, slice.first(slice.size() - common), {});
  sample.stack->outer = latest;
  sample.stack->shared_bytes = common;
  return common;
}

std::size_t restore_slice(Sample& sample) {
  if (!sample.stack || !sample.stack->outer) return 0;
  const SampledStack& stack = *sample.stack;
  const std::size_t bytes = stack.shared_bytes;
  sample.stack = with_slice(stack, stack.slice, std::span(stack.outer->slice).last(bytes));
  return bytes;
}

}  // namespace pmc::collect
