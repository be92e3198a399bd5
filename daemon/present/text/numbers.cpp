// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/text/numbers.h"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <span>

#include "query/statistics.h"

namespace pmc::present {
namespace {

constexpr auto kCountPrefixes = std::to_array<const char*>({"", " k", " M", " G", " T", " P", " E"});
constexpr auto kTimePrefixes = std::to_array<const char*>({" ns", " us", " ms", " s"});

}  // namespace

std::string with_commas(std::uint64_t number) {
  std::string digits = std::to_string(number);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

std::string format_amount(double amount, Unit unit) {
  if (amount == 0) return "0";
  using Prefixes = std::span<const char* const>;
  const Prefixes prefixes = unit == Unit::nanoseconds ? Prefixes(kTimePrefixes) : Prefixes(kCountPrefixes);
  std::size_t prefix = 0;
  for (; std::abs(amount) >= 999.95 && prefix + 1 < prefixes.size(); ++prefix) amount /= 1000;
  int decimals = 3;
  for (double size = std::abs(amount); size >= 9.9995 && decimals > 0; size /= 10) --decimals;
  return fmt::format("{:.{}f}{}", amount, decimals, prefixes[prefix]);
}

const char* unit_name(Unit unit) {
  return unit == Unit::nanoseconds ? "ns" : "count";
}

std::string format_percent(double part, int decimals) {
  const double least = std::pow(10, -decimals);
  const bool tiny = part > 0 && part * 100 < least / 2;
  return fmt::format("{}{:.{}f}%", tiny ? "<" : "", tiny ? least : part * 100, decimals);
}

std::string format_share(const Amount& part, const Amount& whole, int decimals) {
  return format_percent(query::share_of(part, whole).value, decimals);
}

std::string counted(std::uint64_t number, const std::string& noun) {
  return with_commas(number) + " " + noun + (number == 1 ? "" : "s");
}

}  // namespace pmc::present
