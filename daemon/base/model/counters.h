// SPDX-License-Identifier: GPL-2.0-or-later
// What a window counts beside its samples. Merging, the store, the raw stream, the daemon's status, the JSON
// of reports and the metrics all follow from the lists here. The store knows a counter by its place in its
// list, and a kind of loss by its number, so add new ones at the end.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <string>
#include <tuple>
#include <type_traits>

#include "base/model/basics.h"

namespace pmc {

/// Why a sample that was taken is not in the store.
enum class LossReason : std::uint8_t {
  ring_full,     ///< The kernel's ring had no room.
  ring_busy,     ///< The NMI interrupted another producer.
  queue_full,    ///< The daemon fell behind its own draining.
  store_failed,  ///< A window could not be written.
};

struct LossKind {
  const char* name;   ///< For programs.
  const char* words;  ///< For people, after "12 lost".
};

/// By LossReason.
inline constexpr std::array kLossKinds{
    LossKind{"ring_full", "to a full ring (lower --frequency)"},
    LossKind{"ring_busy", "to a busy ring"},
    LossKind{"queue_full", "while the daemon was behind (lower --frequency)"},
    LossKind{"store_failed", "while the store could not be written"},
};
using Losses = std::array<std::uint64_t, kLossKinds.size()>;

/// Losses for a reason from a later release still count, under the last one that this one knows.
inline std::uint64_t& known_loss(Losses& losses, std::uint64_t reason) {
  return losses[std::min<std::uint64_t>(reason, losses.size() - 1)];
}

/// An entry of a list. Its `Value` is std::uint64_t, Nanos or Losses.
template <typename Counters, typename Value>
struct CounterField {
  Value Counters::*member;
  const char* name;    ///< In the raw stream and in JSON.
  const char* metric;  ///< For Prometheus, after "pmcsample_".
  const char* help;
};
template <typename Counters, typename Value, typename... Texts>
CounterField(Value Counters::*, Texts...) -> CounterField<Counters, Value>;

/// Of one event. The samples that were taken are those that were counted and those that were lost.
struct EventCounters {
  Nanos throttled = 0;
  Losses lost{};
  std::uint64_t late = 0;

  static constexpr auto fields() {
    return std::tuple{
        CounterField{&EventCounters::throttled, "throttled", "throttled_seconds_total",
                     "Time in which the event was throttled, summed over CPUs."},
        CounterField{&EventCounters::lost, "lost", "lost_samples_total",
                     "Samples that were taken and not counted."},
        CounterField{&EventCounters::late, "late", "late_samples_total",
                     "Samples that arrived out of order, and were counted all the same."},
    };
  }

  std::uint64_t& lost_to(LossReason reason) { return lost.at(static_cast<std::size_t>(reason)); }
  [[nodiscard]] std::uint64_t all_lost() const { return std::reduce(lost.begin(), lost.end()); }
  bool operator==(const EventCounters&) const = default;
};

/// Of a window as a whole.
struct WindowCounters {
  std::uint64_t markers_dropped = 0;
  std::uint64_t process_records_dropped = 0;

  static constexpr auto fields() {
    return std::tuple{
        CounterField{&WindowCounters::markers_dropped, "markers_dropped", "dropped_markers_total",
                     "Markers that were over their limits of size or rate."},
        CounterField{&WindowCounters::process_records_dropped, "process_records_dropped",
                     "dropped_process_records_total",
                     "Records of mappings, thread names, forks and exits that came too fast to be kept."},
    };
  }

  bool operator==(const WindowCounters&) const = default;
};

/// Calls `use(field)` for each entry of the list of `Counters`.
template <typename Counters>
void each_counter(const auto& use) {
  const auto use_all = [&]<typename... Values>(const CounterField<Counters, Values>&... fields) {
    static_assert((sizeof(Values) + ...) == sizeof(Counters), "every counter must be in fields()");
    (use(fields), ...);
  };
  std::apply(use_all, Counters::fields());
}

template <typename Counters, typename = decltype(Counters::fields())>
void operator+=(std::type_identity_t<Counters>& sum, const Counters& part) {
  each_counter<Counters>([&]<typename Value>(const CounterField<Counters, Value>& field) {
    if constexpr (std::is_same_v<Value, Losses>) {
      for (std::size_t reason = 0; reason < kLossKinds.size(); ++reason)
        (sum.*field.member)[reason] += (part.*field.member)[reason];
    } else {
      sum.*field.member += part.*field.member;
    }
  });
}

/// Adds the counters to a JSON object, as the status and reports show them.
template <typename Counters>
void add_to_json(auto& object, const Counters& counters) {
  each_counter<Counters>([&]<typename Value>(const CounterField<Counters, Value>& field) {
    const std::string name = field.name;
    const Value& value = counters.*field.member;
    if constexpr (std::is_same_v<Value, Losses>) {
      object[name] = std::reduce(value.begin(), value.end());
      for (std::size_t reason = 0; reason < value.size(); ++reason)
        object[name + "_by_reason"][kLossKinds[reason].name] = value[reason];
    } else if constexpr (std::is_same_v<Value, Nanos>) {
      object[name + "_seconds"] = static_cast<double>(value) / kSecond;
    } else {
      object[name] = value;
    }
  });
}

}  // namespace pmc
