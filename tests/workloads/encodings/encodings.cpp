// SPDX-License-Identifier: GPL-2.0-or-later
// Tells tests/tables how events are encoded on CPUs that this machine is not. Each line of input is a
// request, with numbers in decimal, and gets one line of JSON.
//
//   x86 VENDOR FAMILY MODEL CORE-TYPE [SMT]  chooses a CPU, and gives its name
//   arm64 SYSFS                         the same, for the CPU that this folder describes
//   portable, precise                   the chosen CPU's encoding of each event that it has
//   raw CONFIG                          its encoding of a raw code
//   topdown                             its top-down family, with the vendor's name and the code of each term
//   shares [EVENT COUNT]...             the top-down shares that those counts give
//   arm64-designs, arm64-common         the number of each design, or of each common event
#include <fmt/format.h>

#include <iostream>
#include <sstream>

#include "events/arm64.h"
#include "events/arm64_designs.h"
#include "events/arm64_names.h"
#include "events/names.h"
#include "events/topdown/event_names.h"
#include "events/topdown/split.h"
#include "events/x86.h"

namespace {

using namespace pmc::events;

std::string object_of(const std::vector<std::string>& members) {
  return fmt::format("{{{}}}", fmt::join(members, ", "));
}

std::string describe(const pmc::Encoding& encoding) {
  return fmt::format(R"({{"select": {}, "perf_type": {}, "perf_config": {}, "counters": {}, "paired": {}}})",
                     encoding.select, encoding.perf_type, encoding.perf_config, encoding.general_counters,
                     encoding.paired);
}

std::string describe_events(const Processor& processor, bool precise) {
  const Core& core = processor.cores().front();
  std::vector<std::string> members;
  for (const PortableEvent& event : portable_events()) {
    const Recipe recipe =
        precise ? processor.precise(core, event.name) : processor.portable(core, event.name);
    if (!recipe.lacking.empty()) continue;
    members.push_back(fmt::format(R"("{}": {})", event.name, describe(recipe.encoding)));
  }
  return object_of(members);
}

template <typename Row, typename Number>
std::string describe_numbers(std::span<const Row> rows, Number Row::*number) {
  std::vector<std::string> members;
  for (const Row& row : rows) members.push_back(fmt::format(R"("{}": {})", row.name, row.*number));
  return object_of(members);
}

std::string describe_family(const topdown::Family* family) {
  if (family == nullptr) return "null";
  std::vector<std::string> terms;
  for (const topdown::Term& term : family->terms) {
    terms.push_back(fmt::format(R"("{}": {{"event": "{}", "code": {}}})", term.vendor_name,
                                topdown::term_event(*family, term.name), term.code));
  }
  return fmt::format(R"({{"name": "{}", "terms": {}}})", family->name, object_of(terms));
}

std::string describe_shares(std::istream& words) {
  std::vector<Rate> rates;
  for (Rate rate; words >> rate.event >> rate.per_second;) rates.push_back(rate);
  const auto split =
      topdown::measure_split(rates, topdown::method_for(rates).value(), topdown::Depth::level2).value();
  std::vector<std::string> shares;
  for (std::size_t part = 0; part < split.parts.size(); ++part) {
    if (const auto& share = split.parts.at(part))
      shares.push_back(fmt::format(R"("{}": {})", pmc::kSlotPartNames.at(part).name, share->value));
  }
  return object_of(shares);
}

std::unique_ptr<Processor> read_x86(std::istream& words) {
  x86::Description machine;
  std::string vendor;
  unsigned core_type = 0;
  words >> vendor >> machine.family >> machine.model >> core_type >> machine.smt;
  machine.vendor = x86::vendor_named(vendor);
  machine.cores.front().type = core_type;
  return x86::make_processor(machine);
}

std::unique_ptr<Processor> read_arm64(std::istream& words) {
  std::string sysfs;
  std::getline(words >> std::ws, sysfs);
  return arm64::make_processor(arm64::read_description(sysfs));
}

std::string answer(std::istream& words, std::unique_ptr<Processor>& processor) {
  std::string request;
  words >> request;
  if (request == "x86" || request == "arm64") {
    processor = request == "x86" ? read_x86(words) : read_arm64(words);
    return fmt::format(R"("{}")", processor->name());
  }
  if (request == "portable" || request == "precise") return describe_events(*processor, request == "precise");
  if (RawCode code; request == "raw" && words >> code.config) {
    return describe(processor->raw(processor->cores().front(), code).encoding);
  }
  if (request == "topdown")
    return describe_family(topdown::find_family(processor->topdown_family(processor->cores().front())));
  if (request == "shares") return describe_shares(words);
  if (request == "arm64-designs") return describe_numbers(arm64::designs(), &arm64::Design::identity);
  if (request == "arm64-common") return describe_numbers(arm64::common_events(), &arm64::CommonEvent::number);
  return "no such request";
}

}  // namespace

int main() {
  std::unique_ptr<Processor> processor = x86::make_processor({});
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream words(line);
    std::cout << answer(words, processor) << '\n' << std::flush;
  }
}
