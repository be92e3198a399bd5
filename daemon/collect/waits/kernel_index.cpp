// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/waits/kernel_index.h"

#include <algorithm>
#include <fstream>

#include "base/text/fields.h"

namespace pmc::waits {
namespace {

/// Calls `use(address, name)` for each symbol of code.
void each_kernel_function(const std::string& path, const auto& use) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    std::string_view rest = line;
    const std::uint64_t address = text::number_in(text::take_until(rest, ' '), 16);
    if (text::take_until(rest, ' ').find_first_of("tTwW") == 0) use(address, text::take_until(rest, '\t'));
  }
}

std::uint32_t hash_of_name(std::string_view name) {
  return static_cast<std::uint32_t>(std::hash<std::string_view>()(name));
}

}  // namespace

KernelIndex::KernelIndex(const std::string& path) {
  std::vector<std::uint64_t> starts;
  each_kernel_function(path, [&](std::uint64_t address, std::string_view name) {
    if (address == 0) return;
    starts.push_back(address);
    if (name.starts_with("__pfx_")) return;  // The padding before a function.
    by_name_.push_back({address, 0, hash_of_name(name)});
    if (name == "__sched_text_start") scheduler_.start = address;
    if (name == "__sched_text_end") scheduler_.end = address;
    if (const Clue clue = clue_in(name); clue != Clue::none) clues_.push_back({address, 0, clue});
  });
  std::ranges::sort(starts);
  const auto end_of = [&](std::uint64_t start) {
    constexpr std::uint64_t kLongestFunction = 1U << 16U;
    const auto next = std::ranges::upper_bound(starts, start);
    return start + std::min(next != starts.end() ? *next - start : kLongestFunction, kLongestFunction);
  };
  for (Symbol& symbol : by_name_) symbol.size = end_of(symbol.start) - symbol.start;
  for (ClueRange& range : clues_) range.end = end_of(range.start);
  std::ranges::sort(by_name_, {}, &Symbol::name_hash);
  std::ranges::sort(clues_, {}, &ClueRange::start);
  by_name_.shrink_to_fit();
}

Clue KernelIndex::clue_at(std::uint64_t address) const {
  const auto after = std::ranges::upper_bound(clues_, address, {}, &ClueRange::start);
  return after != clues_.begin() && address < after[-1].end ? after[-1].clue : Clue::none;
}

std::uint64_t KernelIndex::address_of(std::string_view function, std::uint32_t size) const {
  const auto namesakes = std::ranges::equal_range(by_name_, hash_of_name(function), {}, &Symbol::name_hash);
  const auto found =
      namesakes.size() == 1 ? namesakes.begin() : std::ranges::find(namesakes, size, &Symbol::size);
  return found != namesakes.end() ? found->start : 0;
}

void KernelIndex::trim(std::vector<std::uint64_t>& frames) const {
  const auto is_schedulers = [this](std::uint64_t address) {
    return (address >= scheduler_.start && address < scheduler_.end) || clue_at(address) == Clue::scheduler;
  };
  const auto first = std::ranges::find_if(frames, is_schedulers);
  // A stack that has nothing else keeps one of them.
  if (std::all_of(first, frames.end(), is_schedulers)) {
    if (first != frames.end()) frames = {frames.back()};
    return;
  }
  frames.erase(frames.begin(), first);
  std::erase_if(frames, is_schedulers);
}

SwitchPlaces find_switch_places() {
  SwitchPlaces places;
  each_kernel_function("/proc/kallsyms", [&](std::uint64_t /*address*/, std::string_view name) {
    if (name == "__traceiter_sched_exit_tp") places.has_tracepoint = true;
    if (name.substr(0, name.find('.')) == "finish_task_switch" &&
        name.find(".cold") == std::string_view::npos)
      places.function = name;
  });
  return places;
}

}  // namespace pmc::waits
