// SPDX-License-Identifier: GPL-2.0-or-later
#include "events/spec.h"

#include <fmt/core.h>
#include <pmcsample/abi.h>

#include <algorithm>

#include "base/model/error.h"
#include "base/text/fields.h"
#include "base/text/quantity.h"
#include "base/text/suggest.h"
#include "events/arm64_names.h"
#include "events/plan.h"
#include "events/topdown/event_names.h"

namespace pmc::events {
namespace {

constexpr std::size_t kLongestSpec = 200;
constexpr std::uint64_t kLargestField = 0xff;

std::uint64_t term_value(const std::string& term, std::uint64_t least, std::uint64_t most) {
  const std::size_t equals = term.find('=');
  const std::uint64_t value = equals == std::string::npos ? 1 : text::parse_count(term.substr(equals + 1));
  if (value < least || value > most) {
    throw UsageError(fmt::format("{} is out of range", term), fmt::format("give {} to {}", least, most));
  }
  return value;
}

bool take_rate(const std::string& term, Spec& spec) {
  if (term.starts_with("period=")) {
    spec.period = term_value(term, 1, PMCS_MAX_PERIOD);
  } else if (term.starts_with("freq=") || term.starts_with("frequency=")) {
    spec.frequency = static_cast<std::uint32_t>(term_value(term, 1, PMCS_MAX_FREQUENCY));
  } else {
    return false;
  }
  if (spec.period != 0 && spec.frequency != 0) {
    throw UsageError("an event has both a period and a frequency", "give one of them");
  }
  return true;
}

bool take_modes(const std::string& letters, std::string& modes) {
  if (letters.find_first_not_of("ukhpPGHIDSWe") != std::string::npos) return false;
  if (const std::size_t other = letters.find_first_not_of("ukpP"); other != std::string::npos) {
    throw UsageError(fmt::format("the event modifier '{}' is not supported", letters[other]),
                     "use :u for user mode, :k for kernel mode or :p for precise samples");
  }
  modes += letters;
  return true;
}

bool take_field(const std::string& term, RawCode& code) {
  const std::string key = term.substr(0, term.find('='));
  if (key == "config") {
    code.config = term_value(term, 0, UINT64_MAX);
  } else if (key == "event") {
    code.event = term_value(term, 0, UINT16_MAX);
  } else if (key == "umask") {
    code.unit_mask = term_value(term, 0, kLargestField);
  } else if (key == "cmask") {
    code.counter_mask = term_value(term, 0, kLargestField);
  } else if (key == "edge") {
    code.edge = term_value(term, 0, 1) != 0;
  } else if (key == "inv") {
    code.invert = term_value(term, 0, 1) != 0;
  } else {
    return false;
  }
  return true;
}

std::optional<RawCode> parse_raw(std::string_view name) {
  if (!name.starts_with('r')) return std::nullopt;
  name.remove_prefix(name.starts_with("r0x") ? 3 : 1);
  const auto config = text::as_number<std::uint64_t>(name, 16);
  return config ? std::optional(RawCode{.config = *config}) : std::nullopt;
}

UsageError unknown_event(const std::string& name) {
  std::vector<std::string> known;
  for (const PortableEvent& event : portable_events()) known.emplace_back(event.name);
  for (const Preset& preset : presets()) known.emplace_back(preset.name);
  if (text::nearest(name, known).empty()) {
    for (const PortableEvent& event : portable_events()) {
      for (std::string& alias : aliases_of(event)) known.push_back(std::move(alias));
    }
    for (const arm64::CommonEvent& event : arm64::common_events()) {
      if (arm64::kIsThisMachine) known.emplace_back(event.name);
    }
    for (ModelName& model : model_event_names()) known.push_back(std::move(model.name));
  }
  return {fmt::format("unknown event '{}'", name),
          text::suggestion(name, known, "pmcctl list shows what this machine offers")};
}

/// Some of arm64's names are also those of x86 models' events.
std::optional<RawCode> find_arm64_event(const std::string& name, const Spec& spec) {
  const auto number =
      arm64::kIsThisMachine || arm64::is_pmu_name(spec.pmu) ? arm64::find_common_event(name) : std::nullopt;
  return number ? std::optional(RawCode{.config = *number}) : std::nullopt;
}

void look_up(const std::string& name, Spec& spec) {
  spec.name = name;
  if (const PortableEvent* event = find_portable(name)) {
    // Only this event times loads.
    if (spec.precise && event->name == "loads") event = find_portable(kLoadLatencyEvent);
    spec.name = event->name;
    spec.what = event;
    spec.precise = spec.precise || event->precise;
  } else if (const auto cache = find_cache_event(name)) {
    spec.what = CacheCode{*cache};
  } else if (const auto raw = parse_raw(name)) {
    spec.what = *raw;
  } else if (const auto common = find_arm64_event(name, spec)) {
    spec.what = *common;
  } else if (auto model = find_model_event(name)) {
    spec.what = std::move(*model);
  } else {
    throw unknown_event(name);
  }
}

/// "cpu/event=0x3c,umask=1/" or "cpu_atom/cycles/", given the terms that are not rates.
void look_up_in_pmu(const std::string& pmu, const std::vector<std::string>& terms, Spec& spec) {
  if (pmu != "cpu") spec.pmu = pmu;
  if (terms.size() == 1 && terms[0].find('=') == std::string::npos) {
    look_up(terms[0], spec);
    if (pmu != "cpu") spec.name = fmt::format("{}/{}/", pmu, spec.name);
    return;
  }
  RawCode code;
  std::string fields;
  std::string label;
  for (const std::string& term : terms) {
    if (term.starts_with("name=")) {
      label = term.substr(term.find('=') + 1);
      if (topdown::is_auxiliary(label))
        throw UsageError("names that begin with 'topdown.' belong to that preset", "choose another");
    } else if (take_field(term, code)) {
      fields += (fields.empty() ? "" : ",") + term;
    } else {
      throw UsageError(fmt::format("unknown term '{}'", term),
                       "use event, umask, cmask, edge, inv, config, name, period or freq");
    }
  }
  if (fields.empty())
    throw UsageError(pmu + "/.../ names no event", "write one like cpu/event=0xc0,umask=0/");
  spec.name = label.empty() ? fmt::format("{}/{}/", pmu, fields) : label;
  spec.what = code;
}

/// NAME[/TERMS/][:MODIFIER...], taken apart.
struct Syntax {
  std::string name;
  std::vector<std::string> terms;  ///< Those that are not rates.
  Spec spec;                       ///< With only its modes and rate.
};

Syntax take_apart(std::string text) {
  Syntax syntax;
  if (const std::size_t open = text.find('/'); open != std::string::npos) {
    const std::size_t close = text.find('/', open + 1);
    if (close == std::string::npos) {
      throw UsageError(fmt::format("'{}' lacks its closing slash", text),
                       "write it like cycles/period=100000/");
    }
    for (const std::string& term : split_outside_slashes(text.substr(open + 1, close - open - 1), ',')) {
      if (!take_rate(term, syntax.spec)) syntax.terms.push_back(term);
    }
    const bool more = close + 1 < text.size() && text[close + 1] != ':';
    text.replace(open, close - open + 1, more ? ":" : "");
  }
  // libpfm4's names hold colons too, so ours are taken from the end.
  std::string modes;
  for (std::size_t colon = text.rfind(':'); colon != std::string::npos; colon = text.rfind(':')) {
    const std::string last = text.substr(colon + 1);
    if (!take_rate(last, syntax.spec) && !take_modes(last, modes)) break;
    text.resize(colon);
  }
  syntax.spec.precise = std::erase(modes, 'p') + std::erase(modes, 'P') > 0;
  syntax.spec.user = modes.empty() || modes.find('u') != std::string::npos;
  syntax.spec.kernel = modes.empty() || modes.find('k') != std::string::npos;
  syntax.name = text;
  return syntax;
}

std::vector<Spec> parse_one(const std::string& text) {
  if (text.size() > kLongestSpec) {
    throw UsageError(fmt::format("an event's name is over {} characters long", kLongestSpec), "check -e");
  }
  if (text.find_first_of("{}") != std::string::npos) {
    throw UsageError("events are grouped automatically", "leave out the braces");
  }
  auto [name, terms, spec] = take_apart(text);
  if (name == "cpu" || name == "cpu_core" || name == "cpu_atom" || name == "cpu_lowpower" ||
      arm64::is_pmu_name(name)) {
    look_up_in_pmu(name, terms, spec);
    return {spec};
  }
  if (!terms.empty()) {
    throw UsageError(fmt::format("{} takes no term '{}'", name, terms[0]), "use period=N or freq=N");
  }
  spec.preset = find_preset(name);
  std::vector<Spec> specs;
  for (const std::string& member : spec.preset != nullptr ? spec.preset->events : std::vector{name}) {
    look_up(member, specs.emplace_back(spec));
  }
  if (spec.preset != nullptr && spec.preset->name == topdown::kPreset) {
    if (spec.precise) throw UsageError("top-down events cannot be precise", "leave out :p");
    spec.name = topdown::kPreset;
    spec.what = TopdownEvents{};
    specs.push_back(spec);
  }
  return specs;
}

/// An event that is named replaces the same one from a preset, in its place.
void merge_spec(const Spec& spec, std::vector<Spec>& specs) {
  const auto same = std::ranges::find(specs, spec.full_name(), &Spec::full_name);
  if (same == specs.end()) {
    specs.push_back(spec);
  } else if (spec.preset != nullptr) {
    return;
  } else if (same->preset != nullptr) {
    *same = spec;
  } else if (same->period != spec.period || same->frequency != spec.frequency) {
    throw UsageError(spec.full_name() + " is named twice, with different periods", "name it once");
  }
}

}  // namespace

std::vector<std::string> split_outside_slashes(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  bool inside = false;
  for (const char c : text) {
    if (c == '/') inside = !inside;
    if (c == separator && !inside) {
      parts.emplace_back();
    } else if (c != ' ' || !parts.back().empty()) {
      parts.back() += c;
    }
  }
  for (std::string& part : parts) part.erase(part.find_last_not_of(' ') + 1);
  std::erase(parts, "");
  return parts;
}

std::string Spec::full_name() const {
  std::string modifiers;
  if (user != kernel) modifiers = user ? "u" : "k";
  const auto* portable = std::get_if<const PortableEvent*>(&what);
  if (precise && (portable == nullptr || !(*portable)->precise)) modifiers += 'p';
  return modifiers.empty() ? name : name + ":" + modifiers;
}

Kind Spec::kind() const {
  const auto* portable = std::get_if<const PortableEvent*>(&what);
  return portable != nullptr ? (*portable)->kind : Kind::hardware;
}

std::vector<Spec> parse_specs(const std::vector<std::string>& words) {
  std::vector<Spec> specs;
  for (const std::string& word : words.empty() ? std::vector<std::string>{"overview"} : words) {
    for (const std::string& text : split_outside_slashes(word, ',')) {
      for (const Spec& spec : parse_one(text)) merge_spec(spec, specs);
      if (specs.size() > kMostEvents) {
        throw UsageError(fmt::format("more than {} events are named", kMostEvents), "choose fewer");
      }
    }
  }
  if (specs.empty()) throw UsageError("-e names no event", "pmcctl list shows what this machine offers");
  return specs;
}

}  // namespace pmc::events
