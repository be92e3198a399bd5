// SPDX-License-Identifier: GPL-2.0-or-later
// Decodes any columns as a window, and rolls the result up or joins its functions. The input is packed here,
// or it would never pass a section's checksum.
#include <fuzzer/FuzzedDataProvider.h>

#include <cstdlib>
#include <vector>

#include "store/codec/codec.h"
#include "store/codec/column_layout.h"
#include "store/codec/function_pack.h"
#include "store/codec/joins.h"
#include "store/local/rollup.h"

using namespace pmc::store;

namespace {

std::string blob_of(FuzzedDataProvider& input, std::initializer_list<Tag> tags) {
  std::string blob;
  for (const Tag tag : tags) {
    std::vector<Column> columns(tag == Tag::rows ? 11 : 8);
    for (Column& column : columns) {
      for (const char byte : input.ConsumeRandomLengthString()) {
        const auto value = static_cast<std::uint8_t>(byte);
        column.put(value < 192 ? value : UINT64_MAX >> (value - 192U));
      }
    }
    add_section(blob, tag, columns);
  }
  return blob;
}

std::uint64_t samples_in(const Detail& detail) {
  std::uint64_t samples = 0;
  for (const Group& group : detail.groups) samples += group.amount.samples;
  return samples;
}

void roll_up(const Detail& detail) {
  Rollup rollup(
      {4, 8, 3}, [](Id) { return 1; }, [](Id event) { return event == 1; });
  rollup.add(detail);
  if (samples_in(decode_detail(encode_detail(rollup.finish()), Depth::all)) != samples_in(detail))
    std::abort();
}

/// Every odd function joins the next one.
void join(std::string blob) {
  const std::uint64_t samples = samples_in(decode_detail(blob, Depth::groups));
  const auto next = [](Id id) { return id % 2 == 1 ? std::optional(Join{id + 1, 8, 3, 2}) : std::nullopt; };
  if (join_encoded(blob, next) && samples_in(decode_detail(blob, Depth::groups)) != samples) std::abort();
}

void repack(const FunctionPack& pack) {
  const FunctionPack again(pack.encode());
  for (Id index = 0; index < pack.size(); ++index) {
    if (again.function(pack.first() + index) != pack.function(pack.first() + index)) std::abort();
  }
}

void restore(FuzzedDataProvider& input) {
  const auto layout = static_cast<ColumnLayout>(input.ConsumeIntegralInRange(0, 2));
  const std::string bytes = input.ConsumeRandomLengthString();
  const ColumnParts parts = lay_out(bytes, layout);
  if (restore_column(layout, parts.first, parts.second) != bytes) std::abort();
  restore_column(layout, bytes, input.ConsumeRemainingBytesAsString());
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  FuzzedDataProvider input(data, size);
  try {
    switch (input.ConsumeIntegralInRange(0, 7)) {
      case 0:
        decode_run(blob_of(input, {Tag::run}));
        break;
      case 1:
        decode_summary(blob_of(input, {Tag::stats, Tag::modules}));
        break;
      case 2:
        roll_up(decode_detail(blob_of(input, {Tag::functions, Tag::rows, Tag::stacks}), Depth::stacks));
        break;
      case 3:
        join(blob_of(input,
                     {Tag::functions, Tag::rows, Tag::operation_amounts, Tag::operations, Tag::stacks}));
        break;
      case 4:
        repack(FunctionPack(blob_of(input, {Tag::packed_functions})));
        break;
      case 5:
        restore(input);
        break;
      case 7: {
        const std::string blob = blob_of(input, {Tag::functions, Tag::instruction_amounts, Tag::instructions,
                                                 Tag::rolled_operation_amounts, Tag::rolled_operations});
        roll_up(decode_detail(blob, Depth::all));
        join(blob);
        break;
      }
      default:
        decode_detail(input.ConsumeRemainingBytesAsString(), Depth::all);
    }
  } catch (const Damaged&) {
    return 0;
  }
  return 0;
}
