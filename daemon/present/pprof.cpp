// SPDX-License-Identifier: GPL-2.0-or-later
// pprof's profile.proto, gzipped, in the shape that Pyroscope and Parca take as well. The shape's owners
// become the samples' labels.
#include <algorithm>
#include <cctype>
#include <cmath>
#include <map>
#include <protozero/pbf_writer.hpp>

#include "base/text/escape.h"
#include "present/gzip.h"
#include "present/one_event.h"
#include "query/waits.h"

namespace pmc::present {
namespace {

using Message = protozero::pbf_writer;
using FrameKind = query::TreeFrame::Kind;

// The numbers of profile.proto's fields.
enum ProfileField : std::uint8_t {
  kSampleType = 1,
  kSample = 2,
  kMapping = 3,
  kLocation = 4,
  kFunction = 5,
  kStringTable = 6,
  kTimeNanos = 9,
  kDurationNanos = 10,
  kPeriodType = 11,
  kPeriod = 12,
  kComment = 13,
};
enum ValueTypeField : std::uint8_t { kType = 1, kUnit = 2 };
enum SampleField : std::uint8_t { kLocationIds = 1, kValues = 2, kLabel = 3 };
enum LabelField : std::uint8_t { kLabelKey = 1, kLabelText = 2 };
enum MappingField : std::uint8_t {
  kMappingId = 1,
  kMemoryLimit = 3,
  kMappingFile = 5,
  kBuildId = 6,
  kHasFunctions = 7,
  kHasFilenames = 8,
  kHasLineNumbers = 9,
  kHasInlineFrames = 10,
};
enum LocationField : std::uint8_t { kLocationId = 1, kInMapping = 2, kAddress = 3, kLine = 4 };
enum LineField : std::uint8_t { kInFunction = 1, kLineNumber = 2 };
enum FunctionField : std::uint8_t { kFunctionId = 1, kFunctionName = 2, kSourceFile = 4 };

/// Numbers things from 1, in the order that they are met.
template <typename Thing>
class Numbering {
 public:
  std::uint64_t operator()(const Thing& thing) {
    const auto [found, added] = numbers_.try_emplace(thing, things_.size() + 1);
    if (added) things_.push_back(&found->first);
    return found->second;
  }
  [[nodiscard]] const std::vector<const Thing*>& things() const { return things_; }

 private:
  std::map<Thing, std::uint64_t> numbers_;
  std::vector<const Thing*> things_;
};

/// Collectors make a metric's name of it. They know CPU time by the name "cpu".
std::string type_name(const query::EventOverview& event) {
  if ((event.unit == Unit::nanoseconds && !query::holds_waits(event.name)) || event.name.empty())
    return "cpu";
  std::string name = event.name;
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return name;
}

class Encoder {
 public:
  Encoder(const OneEvent& one, bool lines) : one_(one), frames_(one.tree.frames()), lines_(lines) {}

  std::string encode() {
    write_head();
    for (const query::Leaf& leaf : one_.leaves) {
      write_sample(leaf);
      pack_some();
    }
    write_mappings();
    for (const auto* frames : locations_.things()) write_location(*frames);
    for (const auto* function : functions_.things()) write_function(*function);
    profile_.add_string(kStringTable, "");
    for (const std::string* text : strings_.things()) {
      profile_.add_string(kStringTable, *text);
      pack_some();
    }
    gzip_.add(bytes_);
    return gzip_.finish();
  }

 private:
  using Names = std::pair<std::uint64_t, std::uint64_t>;   ///< Two indices into the string table.
  using FunctionKey = std::pair<Names, std::string_view>;  ///< Its name and source file, and its module.

  /// Between two fields. Deep stacks repeat one another, so they take far less room when packed.
  void pack_some() {
    constexpr std::size_t kBatch = 64U << 10U;
    if (bytes_.size() < kBatch) return;
    gzip_.add(bytes_);
    bytes_.clear();
  }

  std::uint64_t text(const std::string& bytes) {
    return bytes.empty() ? 0 : strings_(text::printable(bytes));
  }
  Names names_of(const Module& module) {
    return {text(module.path.empty() ? module.name : module.path), text(build_id_of(module))};
  }

  void write_type(ProfileField field, const std::string& type, const std::string& unit) {
    Message message(profile_, field);
    message.add_uint64(kType, text(type));
    message.add_uint64(kUnit, text(unit));
  }

  void write_head() {
    const query::EventOverview& event = one_.event;
    const query::Overview& overview = one_.overview;
    const std::string unit = event.unit == Unit::nanoseconds || event.name.empty() ? "nanoseconds" : "count";
    write_type(kSampleType, "samples", "count");
    write_type(kSampleType, type_name(event), unit);
    write_type(kPeriodType, type_name(event), unit);
    const Amount& all = event.unfiltered;
    profile_.add_uint64(
        kPeriod, all.samples == 0
                     ? 1
                     : std::max<std::uint64_t>((all.total - event.unfiltered_unsampled) / all.samples, 1));
    profile_.add_int64(kTimeNanos, overview.from);
    // So that a total over the duration is the rate that reports give.
    profile_.add_int64(kDurationNanos, std::llround(event.active_seconds * kSecond));
    if (!event.kinds.empty())
      profile_.add_uint64(kComment, text(event.name + ": " + event.kinds.back().meaning));
    if (!overview.filter.empty()) profile_.add_uint64(kComment, text("filter: " + overview.filter));
    for (const std::string& note : overview.notes) profile_.add_uint64(kComment, text(note));
  }

  void write_sample(const query::Leaf& leaf) {
    const std::vector<std::uint32_t> path = one_.tree.trie().path(leaf.node);
    Message sample(profile_, kSample);
    std::vector<std::uint64_t> locations;
    std::vector<std::uint32_t> location;
    for (auto index = path.rbegin(); index != path.rend(); ++index) {
      const query::TreeFrame& frame = frames_[*index];
      if (frame.kind == FrameKind::owner) {
        Message label(sample, kLabel);
        label.add_uint64(kLabelKey, text(frame.module));
        label.add_uint64(kLabelText, text(frame.function));
        continue;
      }
      location.push_back(*index);
      if (frame.kind == FrameKind::inlined) continue;
      locations.push_back(locations_(location));
      location.clear();
    }
    const std::array values{leaf.amount.samples, leaf.amount.total};
    sample.add_packed_uint64(kLocationIds, locations.begin(), locations.end());
    sample.add_packed_uint64(kValues, values.begin(), values.end());
  }

  /// pprof takes the first mapping for the main program: that is the one on most of the stacks' weight.
  [[nodiscard]] const Module* main_program() const {
    std::map<const Module*, std::uint64_t> weights;
    for (const query::Leaf& leaf : one_.leaves) {
      for (const std::uint32_t frame : one_.tree.trie().path(leaf.node)) {
        const Module* module = frames_[frame].origin;
        if (module == nullptr || !traits_of(module->kind).in_file ||
            module->name.find(".so") != std::string::npos)
          continue;
        weights[module] += leaf.amount.total;
        break;
      }
    }
    const auto most = std::ranges::max_element(
        weights, {}, [](const auto& entry) { return std::tie(entry.second, entry.first->name); });
    return most == weights.end() ? nullptr : most->first;
  }

  /// Addresses are offsets in their files, so every mapping starts at 0.
  void write_mappings() {
    if (const Module* program = main_program()) mappings_(names_of(*program));
    std::map<Names, std::uint64_t> limits;
    for (const auto* location : locations_.things()) {
      const query::TreeFrame& frame = frames_[location->back()];
      if (frame.origin == nullptr) continue;
      const Names names = names_of(*frame.origin);
      mappings_(names);
      limits[names] = std::max(limits[names], frame.offset + 1);
    }
    for (const Names* names : mappings_.things()) {
      Message mapping(profile_, kMapping);
      mapping.add_uint64(kMappingId, mappings_(*names));
      mapping.add_uint64(kMemoryLimit, limits[*names]);
      mapping.add_uint64(kMappingFile, names->first);
      mapping.add_uint64(kBuildId, names->second);
      mapping.add_bool(kHasFunctions, true);
      for (const auto field : {kHasFilenames, kHasLineNumbers, kHasInlineFrames})
        mapping.add_bool(field, lines_);
    }
  }

  /// Inlined functions come first, and the one that holds them last.
  void write_location(const std::vector<std::uint32_t>& frames) {
    Message location(profile_, kLocation);
    location.add_uint64(kLocationId, locations_(frames));
    const query::TreeFrame& outer = frames_[frames.back()];
    if (outer.origin != nullptr) {
      location.add_uint64(kInMapping, mappings_(names_of(*outer.origin)));
      location.add_uint64(kAddress, frames_[frames.front()].offset);
    }
    for (const std::uint32_t index : frames) {
      const query::TreeFrame& frame = frames_[index];
      Message line(location, kLine);
      const bool is_script = frame.code != nullptr && frame.origin->kind == ModuleKind::interpreted;
      const std::string& file = is_script ? frame.origin->path : frame.line.file;
      line.add_uint64(kInFunction, functions_({{text(frame.name()), text(file)}, frame.module}));
      line.add_uint64(kLineNumber, frame.line.number);
    }
  }

  /// With a system name equal to its name, pprof would strip whatever stands in brackets.
  void write_function(const FunctionKey& key) {
    const Names& names = key.first;
    Message function(profile_, kFunction);
    function.add_uint64(kFunctionId, functions_(key));
    function.add_uint64(kFunctionName, names.first);
    function.add_uint64(kSourceFile, names.second);
  }

  const OneEvent& one_;
  const std::vector<query::TreeFrame>& frames_;
  bool lines_;
  Gzip gzip_;
  std::string bytes_;  ///< What has yet to be packed.
  Message profile_{bytes_};
  Numbering<std::string> strings_;
  Numbering<Names> mappings_;
  Numbering<FunctionKey> functions_;
  Numbering<std::vector<std::uint32_t>> locations_;
};

}  // namespace

Export pprof(query::History& history, const ExportOptions& given) {
  ExportOptions options = given;
  options.shape.builds = true;
  options.shape.waits_on_top = true;
  const OneEvent one = read_one_event(history, options);
  return {Encoder(one, options.shape.detail == query::FrameDetail::line).encode(), one.messages};
}

}  // namespace pmc::present
