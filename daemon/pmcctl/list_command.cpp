// SPDX-License-Identifier: GPL-2.0-or-later
#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <nlohmann/json.hpp>

#include "base/cli/command.h"
#include "base/model/error.h"
#include "base/text/escape.h"
#include "base/text/suggest.h"
#include "events/catalogue.h"
#include "events/libpfm.h"
#include "events/names.h"
#include "present/text/layout.h"
#include "present/text/numbers.h"

namespace pmc::pmcctl {
namespace {

constexpr std::size_t kListIndent = 21;

struct ListOptions {
  std::string word;
  bool all = false;
  std::string format = "text";
  std::string dir;
};

struct Listing {
  events::Catalogue catalogue;
  std::vector<events::Preset> presets;
  std::vector<events::ModelName> model_events;
  std::size_t model_events_hidden = 0;
};

bool mentions(const std::vector<std::string>& texts, const std::string& word) {
  return std::ranges::any_of(
      texts, [&](const std::string& text) { return strcasestr(text.c_str(), word.c_str()) != nullptr; });
}

Listing gather_listing(const ListOptions& options) {
  Listing listing{events::this_catalogue(), events::presets()};
  if (listing.catalogue.has_counters) listing.model_events = events::model_event_names();
  if (options.word.empty() && !options.all) {
    listing.model_events_hidden = std::exchange(listing.model_events, {}).size();
  }
  const std::string& word = options.word;
  std::vector<std::string> names;
  for (const events::Offer& offer : listing.catalogue.events) names.push_back(offer.name);
  std::erase_if(listing.catalogue.events, [&](const events::Offer& offer) {
    return !mentions({offer.name, offer.description}, word) && !mentions(offer.aliases, word);
  });
  std::erase_if(listing.catalogue.features, [&](const events::Feature& feature) {
    return !mentions({feature.name, feature.description}, word);
  });
  std::erase_if(listing.presets,
                [&](const auto& preset) { return !mentions({std::string(preset.name)}, word); });
  std::erase_if(listing.model_events, [&](const auto& event) { return !mentions({event.name}, word); });
  if (listing.catalogue.events.empty() && listing.catalogue.features.empty() && listing.presets.empty() &&
      listing.model_events.empty()) {
    throw Error(fmt::format("no event matches '{}'", word),
                text::suggestion(word, names, "see pmcctl list --all"));
  }
  return listing;
}

std::string list_entry(std::string_view name, const std::string& words) {
  const std::string lead = fmt::format("  {:<{}}", name, kListIndent - 2);
  if (lead.back() == ' ') return present::paragraph(lead, words, present::kUsualWidth);
  return lead + "\n" + present::paragraph(std::string(kListIndent, ' '), words, present::kUsualWidth);
}

std::string list_section(const std::string& title, const std::string& entries) {
  return entries.empty() ? "" : "\n" + present::paragraph("", title + ":", present::kUsualWidth) + entries;
}

std::string features_text(const std::vector<events::Feature>& features) {
  std::string entries;
  for (const events::Feature& feature : features) {
    entries +=
        list_entry(feature.name, feature.description +
                                     (feature.lacking.empty() ? "" : ". Missing, since " + feature.lacking));
  }
  return list_section("With each sample", entries);
}

std::string offered_text(const Listing& listing, bool software, bool with_aliases) {
  std::string entries;
  for (const events::Offer& offer : listing.catalogue.events) {
    if (offer.software != software || !offer.lacking.empty()) continue;
    const bool aliased = with_aliases && !offer.aliases.empty();
    entries += list_entry(
        offer.name, offer.description + (aliased ? " (also " + text::comma_list(offer.aliases) + ")" : ""));
  }
  return entries;
}

std::string lacking_text(const std::vector<events::Offer>& offers) {
  std::vector<std::string> reasons;
  std::string sections;
  for (const events::Offer& first : offers) {
    if (first.lacking.empty() || std::count(reasons.begin(), reasons.end(), first.lacking) != 0) continue;
    reasons.push_back(first.lacking);
    std::string entries;
    for (const events::Offer& offer : offers) {
      if (offer.lacking == first.lacking) entries += list_entry(offer.name, offer.description);
    }
    sections += list_section("Missing, since " + first.lacking, entries);
  }
  return sections;
}

std::string listing_text(const Listing& listing, bool with_aliases) {
  std::string lines = present::paragraph("CPU: ", listing.catalogue.cpu, present::kUsualWidth);
  for (const std::string& note : listing.catalogue.notes) {
    lines += present::paragraph("Note: ", note, present::kUsualWidth);
  }
  lines += list_section("Hardware events", offered_text(listing, false, with_aliases));
  lines += list_section("Software events", offered_text(listing, true, with_aliases));
  lines += features_text(listing.catalogue.features) + lacking_text(listing.catalogue.events);
  std::string presets;
  for (const events::Preset& preset : listing.presets) {
    const std::string members = preset.name == "all" ? "" : ": " + text::comma_list(preset.events);
    presets += list_entry(preset.name, std::string(preset.description) + members);
  }
  std::string models;
  for (const events::ModelName& event : listing.model_events)
    models += list_entry(event.name, event.description);
  lines +=
      list_section("Presets", presets) + list_section("This model's own events, by libpfm4's names", models);
  if (listing.model_events_hidden == 0) return lines;
  return lines + fmt::format("\npmcctl list --all adds other spellings, and this model's {} own events.\n",
                             listing.model_events_hidden);
}

std::string listing_json(const Listing& listing) {
  using Json = nlohmann::ordered_json;
  Json root = {
      {"schema", 1}, {"cpu", text::valid_utf8(listing.catalogue.cpu)}, {"notes", listing.catalogue.notes}};
  for (const char* list : {"events", "features", "presets", "model_events"}) root[list] = Json::array();
  for (const events::Offer& offer : listing.catalogue.events) {
    Json entry = {{"name", offer.name},
                  {"aliases", offer.aliases},
                  {"kind", offer.software ? "software" : "hardware"},
                  {"unit", present::unit_name(offer.unit)},
                  {"description", offer.description},
                  {"available", offer.lacking.empty()}};
    if (!offer.lacking.empty()) entry["reason"] = offer.lacking;
    for (const Encoding& encoding : offer.encodings) {
      if (!offer.software && encoding.precision != Encoding::Precision::ibs)
        entry["codes"].push_back(fmt::format("r{:04x}", encoding.select));
    }
    root["events"].push_back(entry);
  }
  for (const events::Feature& feature : listing.catalogue.features) {
    Json& entry = root["features"].emplace_back(Json{{"name", feature.name},
                                                     {"description", feature.description},
                                                     {"available", feature.lacking.empty()}});
    if (!feature.lacking.empty()) entry["reason"] = feature.lacking;
  }
  for (const events::Preset& preset : listing.presets) {
    root["presets"].push_back(
        {{"name", preset.name}, {"description", preset.description}, {"events", preset.events}});
  }
  for (const events::ModelName& event : listing.model_events) {
    root["model_events"].push_back(
        {{"name", event.name}, {"description", text::valid_utf8(event.description)}});
  }
  return text::printable_json(root.dump(2, ' ', false, Json::error_handler_t::replace)) + "\n";
}

}  // namespace

void add_list_command(cli::Command& program) {
  const auto options = std::make_shared<ListOptions>();
  cli::Command command = program.subcommand("list", "Show the events that this machine can count");
  command.argument("WORD", "Only the events that mention it, this model's own included", options->word,
                   false);
  command.flag("-a,--all", options->all, "Add other spellings, and this model's own events");
  command.choice("--format", {"text", "json"}, "The output's form", options->format);
  command.option("--dir", "DIR", "Ignored: the list is the same for every store", options->dir);
  command.examples("  pmcctl list\n  pmcctl list tlb");
  command.action([options] {
    const Listing listing = gather_listing(*options);
    const bool with_aliases = options->all || !options->word.empty();
    cli::print(options->format == "json" ? listing_json(listing) : listing_text(listing, with_aliases));
    return 0;
  });
}

}  // namespace pmc::pmcctl
