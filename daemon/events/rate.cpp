// SPDX-License-Identifier: GPL-2.0-or-later
#include "events/rate.h"

#include <algorithm>
#include <cmath>

#include "events/topdown/event_names.h"

namespace pmc::events {
namespace {

/// That of the sample which holds an event picked at random.
double likely_weight(const Amount& amount) {
  return amount.total > 0 ? amount.squares / static_cast<double>(amount.total) : 0;
}

}  // namespace

const Rate* find_rate(std::span<const Rate> rates, std::string_view name, std::string_view mode) {
  const auto found = std::ranges::find_if(rates, [&](const Rate& rate) {
    return rate.event.starts_with(name) &&
           topdown::without_mode(rate.event) == topdown::NameAndMode{name, mode};
  });
  return found == rates.end() ? nullptr : &*found;
}

Rate sampled_rate(std::string event, const Amount& amount, double seconds, const Amount& all) {
  // At a frequency, weights follow the code that runs. A row's own samples soon tell more than all rows' do.
  const double borrowed = likely_weight(all) / static_cast<double>(1 + amount.samples);
  return {.event = std::move(event),
          .per_second = static_cast<double>(amount.total) / seconds,
          .samples = amount.samples,
          .deviation = std::sqrt(amount.squares) / seconds,
          .resolution = std::max(likely_weight(amount), borrowed) / seconds,
          .seconds = seconds};
}

}  // namespace pmc::events
