// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/keys.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/model/index.h"
#include "base/text/calendar.h"
#include "base/text/suggest.h"
#include "query/code_cache.h"
#include "query/selection.h"
#include "store/contents.h"

namespace pmc::query {
namespace {

template <typename Enum>
Label enum_label(std::span<const char* const> names, Enum value) {
  const auto index = static_cast<std::size_t>(value);
  return index < names.size() ? names[index] : "unknown";
}

Label name_or(const std::string& name, const char* otherwise) {
  return name.empty() ? otherwise : name;
}

/// `offset` is from the function's start.
std::string address_in(const Code& code, std::uint64_t offset) {
  if (code.named) return fmt::format("{}+0x{:x}", code.name, offset);
  return fmt::format("{}+0x{:x}", code.module->name, code.start + offset);
}

Label address_label(const Subject& of) {
  if (of.hit.thread == nullptr) return {};
  return address_in(*of.hit.code, bucket_in_function(of.hit, of.bucket));
}

std::string branch_source(const Subject& of) {
  return address_in(*of.hit.code, bucket_in_function(of.hit, 1));
}

std::string branch_target(const Subject& of) {
  const Code& code = *of.hit.target.code;
  return address_in(code, of.hit.target.offset - code.start);
}

Label data_label(const Subject& of) {
  const std::uint64_t data = of.hit.operation->key.data;
  if (data != 0) return fmt::format("0x{:x}", data / of.bucket * of.bucket);
  return of.hit.state.mode == Mode::kernel ? "[kernel]" : "[unknown]";
}

constexpr unsigned kBranchTraits = kCodeTrait | kOffsetTrait | kLineTrait | kTargetTrait;

constexpr unsigned kSourceTraits = kCodeTrait | kOffsetTrait | kLineTrait;

template <std::string (*Spell)(const lines::SourceLocation&, const Module&)>
Label source_label(const Subject& of) {
  if (of.hit.thread == nullptr) return {};
  return Spell(of.hit.code->lines->at(*of.hit.module, of.hit.offset), *of.hit.module);
}

std::string line_name(const lines::SourceLocation& place, const Module& module) {
  return place.line.known() ? place.line.brief() : module.name + ":?";
}

std::string file_name(const lines::SourceLocation& place, const Module& /*module*/) {
  return place.line.known() ? place.line.file : "[unknown]";
}

std::string inlined_name(const lines::SourceLocation& place, const Module& /*module*/) {
  return place.inlined.empty() ? "" : place.inlined.back().function;
}

Label switch_label(const Subject& of, bool seen, std::uint8_t flag) {
  if (!seen) return "unknown";
  return (of.hit.state.flags & flag) != 0 ? "off" : "on";
}

Label thread_number(const Subject& of, std::uint32_t number) {
  return of.hit.thread == nullptr ? Label() : Label(std::int64_t{number});
}

template <auto Field>
Label thread_label(const Subject& of) {
  return of.hit.thread == nullptr ? Label() : Label(of.hit.thread->*Field);
}

constexpr auto kKeys = std::to_array<Key>({
    {"module", kModuleTrait, [](const Subject& of) { return Label(of.hit.module->name); }},
    {"function", kCodeTrait, [](const Subject& of) { return Label(of.hit.code->name); }, "module"},
    {"address", kCodeTrait | kOffsetTrait, address_label, "module"},
    {"line", kSourceTraits, source_label<line_name>, "inlined"},
    {"inlined", kSourceTraits, source_label<inlined_name>, "function"},
    {"file", kSourceTraits, source_label<file_name>, "module"},
    {"branch", kBranchTraits,
     [](const Subject& of) { return Label(branch_source(of) + " -> " + branch_target(of)); }, "to"},
    {"from", kBranchTraits, [](const Subject& of) { return Label(branch_source(of)); }, "module"},
    {"to", kBranchTraits, [](const Subject& of) { return Label(branch_target(of)); }, "from"},
    {"target", kCodeTrait | kTargetTrait, [](const Subject& of) { return Label(of.hit.target.code->name); },
     "function"},
    {"level", kLevelTrait,
     [](const Subject& of) { return enum_label(kOutcomeNames, of.hit.operation->key.outcome); }},
    {"data", kDataTrait | kStateTrait | kPidTrait, data_label, "pid"},
    {"build", kModuleTrait, [](const Subject& of) { return name_or(build_label(*of.hit.module), "[none]"); },
     "module"},
    {"process", kOwnerTrait, [](const Subject& of) { return name_or(of.hit.owner->process, "[unknown]"); }},
    {"pid", kPidTrait, thread_label<&Thread::pid>},
    {"thread", kThreadTrait, thread_label<&Thread::name>, "tid"},
    {"tid", kThreadTrait, thread_label<&Thread::tid>},
    {"cgroup", kOwnerTrait, [](const Subject& of) { return name_or(of.hit.owner->cgroup, "[unknown]"); }},
    {"container", kOwnerTrait, [](const Subject& of) { return name_or(of.hit.owner->container, "[none]"); }},
    {"cpu", kCpuTrait, [](const Subject& of) { return thread_number(of, of.hit.cpu); }},
    {"mode", kStateTrait, [](const Subject& of) { return enum_label(kModeNames, of.hit.state.mode); }},
    {"context", kStateTrait,
     [](const Subject& of) { return enum_label(kContextNames, of.hit.state.context); }},
    {"interrupts", kStateTrait | kRunTrait,
     [](const Subject& of) { return switch_label(of, of.run.stored.run.sees_interrupts, kInterruptsOff); }},
    {"preemption", kStateTrait | kRunTrait,
     [](const Subject& of) { return switch_label(of, of.run.stored.run.sees_preemption, kPreemptionOff); }},
    {"time", kTimeTrait, [](const Subject& of) { return Label(text::iso_time(of.step)); }},
    {"run", kRunTrait, [](const Subject& of) { return Label(of.run.stored.id); }},
    {"host", kRunTrait, [](const Subject& of) { return Label(of.run.stored.run.host); }},
});

const Key& key_named(std::string_view name) {
  const auto* const key = std::ranges::find(kKeys, name, &Key::name);
  if (key != kKeys.end()) return *key;
  std::vector<std::string> known;
  std::string listed;
  for (const Key& other : kKeys) {
    known.emplace_back(other.name);
    listed.append(listed.empty() ? "" : ", ").append(other.name);
  }
  throw UsageError(fmt::format("there is no key '{}'", name),
                   text::suggestion(name, known, "choose from " + listed));
}

}  // namespace

std::span<const Key> key_table() {
  return kKeys;
}

Keys keys_named(const std::vector<std::string>& names) {
  Keys keys;
  for (const std::string& name : names) {
    // A companion goes before its key, and may have one of its own.
    const auto end = static_cast<std::ptrdiff_t>(keys.size());
    for (const Key* key = &key_named(name); !has_key(keys, key->name); key = &key_named(key->companion)) {
      keys.insert(keys.begin() + end, key);
      if (key->companion.empty() || std::ranges::find(names, key->companion) != names.end()) break;
    }
  }
  return keys;
}

bool has_key(const Keys& keys, std::string_view name) {
  return std::ranges::find(keys, name, &Key::name) != keys.end();
}

unsigned traits_of(const Keys& keys) {
  unsigned traits = 0;
  for (const Key* key : keys) traits |= key->traits;
  return traits;
}

Grain grain_for(unsigned traits) {
  if ((traits & (kOffsetTrait | kPidTrait | kThreadTrait | kCpuTrait)) != 0) return Grain::instruction;
  return (traits & kCodeTrait) != 0 ? Grain::function : Grain::module;
}

Population population_for(unsigned traits, bool loads) {
  loads = loads || (traits & (kLevelTrait | kDataTrait)) != 0;
  if ((traits & kTargetTrait) == 0) return loads ? Population::loads : Population::samples;
  if (loads) throw UsageError("a report is of branches or of loads", "ask for them one at a time");
  return Population::branches;
}

bool names_function(const Key& key) {
  return key.name == "function" || key.name == "address" || key.name == "from" || key.name == "branch";
}

void rename_function(const Keys& keys, const Code& code, const std::string& name,
                     std::vector<Label>& labels) {
  for (std::size_t key = 0; key < keys.size(); ++key) {
    auto* label = std::get_if<std::string>(&labels[key]);
    // The address of unnamed code is from its module's start, and does not hold its name.
    if (label != nullptr && (code.named ? names_function(*keys[key]) : keys[key]->name == "function"))
      label->replace(0, code.name.size(), name);
  }
}

std::uint64_t hash_of(const std::vector<Label>& labels) {
  std::uint64_t hash = 0;
  for (const Label& label : labels) hash = mix(hash, std::hash<Label>()(label));
  return hash;
}

std::uint64_t bucket_in_function(const Hit& hit, std::uint64_t bucket) {
  return (hit.offset - hit.code->start) / bucket * bucket;
}

std::string label_text(const Label& label) {
  if (const auto* name = std::get_if<std::string>(&label)) return *name;
  if (const auto* number = std::get_if<std::int64_t>(&label)) return std::to_string(*number);
  return "[rolled up]";
}

}  // namespace pmc::query
