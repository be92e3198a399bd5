// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/export.h"

#include <fmt/core.h>
#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>

namespace pmc::present {

OneEvent read_one_event(query::History& history, const ExportOptions& options) {
  OneEvent one{query::read_stacks(history, options.shape)};
  const std::vector<query::EventOverview>& events = one.stacks.overview.events;
  one.messages = one.stacks.overview.warnings;
  if (events.empty()) return one;
  auto chosen = std::ranges::find_if(events, [](const auto& event) { return event.amount.samples > 0; });
  if (chosen == events.end())
    chosen = std::ranges::find_if(events, query::has_events, &query::EventOverview::amount);
  if (chosen == events.end()) chosen = events.begin();
  one.stacks.tree.tag_with_modules();
  one.event = *chosen;
  one.leaves = std::move(one.stacks.leaves[chosen - events.begin()]);
  query::keep_heaviest(one.leaves, options.limit, one.stacks.tree);

  std::string others;
  for (const query::EventOverview& event : events) {
    if (&event != &*chosen) others += (others.empty() ? "" : ", ") + event.name;
  }
  if (!others.empty()) {
    one.messages.push_back(fmt::format("this format holds one event, and that is {}; --event chooses from {}",
                                       chosen->name, others));
  }
  if (chosen->amount.samples > 0 && chosen->with_stack.samples == 0) {
    one.messages.emplace_back("these samples have no callers; sample with --stacks unwind to get them");
  }
  return one;
}

std::string gzip(std::string_view bytes) {
  constexpr int kGzipWindow = 16 + MAX_WBITS;
  if (bytes.size() > INT32_MAX) throw Error("the export is over 2 GiB", "narrow the range, or give --limit");
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindow, 8, Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
  // With this much room, one call packs everything.
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

}  // namespace pmc::present
