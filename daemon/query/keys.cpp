// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/keys.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/model/index.h"
#include "base/os/cpus.h"
#include "base/text/calendar.h"
#include "base/text/pattern.h"
#include "base/text/quantity.h"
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

Label address_label(const LabelInput& of) {
  if (of.hit.thread == nullptr) return {};
  return address_in(*of.hit.code, bucket_in_function(of.hit, of.bucket));
}

std::string branch_source(const LabelInput& of) {
  return address_in(*of.hit.code, bucket_in_function(of.hit, 1));
}

std::string branch_target(const LabelInput& of) {
  const Code& code = *of.hit.target.code;
  return address_in(code, of.hit.target.offset - code.start);
}

Label data_label(const LabelInput& of) {
  const std::uint64_t data = of.hit.operation->key.data;
  if (data != 0) return fmt::format("0x{:x}", data / of.bucket * of.bucket);
  return of.hit.state.mode == Mode::kernel ? "[kernel]" : "[unknown]";
}

constexpr unsigned kBranchFields = kCodeField | kOffsetField | kLineField | kTargetField;

constexpr unsigned kSourceFields = kCodeField | kOffsetField | kLineField;

template <std::string (*Spell)(const lines::SourceLocation&, const Module&)>
Label source_label(const LabelInput& of) {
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

Label switch_label(const LabelInput& of, bool seen, std::uint8_t flag) {
  if (!seen) return "unknown";
  return (of.hit.state.flags & flag) != 0 ? "off" : "on";
}

Label thread_number(const LabelInput& of, std::uint32_t number) {
  return of.hit.thread == nullptr ? Label() : Label(std::int64_t{number});
}

template <auto Field>
Label thread_label(const LabelInput& of) {
  return of.hit.thread == nullptr ? Label() : Label(of.hit.thread->*Field);
}

std::vector<std::string> parse_ids(const std::string& list) {
  std::vector<std::string> ids = parse_list(list);
  for (std::string& id : ids) {
    const std::uint64_t number = text::parse_count(id);
    if (number > UINT32_MAX) throw UsageError(id + " is no process or thread ID", "look it up with ps");
    id = std::to_string(number);
  }
  return ids;
}

std::vector<std::string> parse_cpus(const std::string& list) {
  const auto numbers = os::parse_cpu_list(list);
  if (!numbers) throw UsageError("'" + list + "' is not a list of CPUs", "write one like 0,2-5");
  std::vector<std::string> cpus;
  for (const unsigned number : *numbers) cpus.push_back(std::to_string(number));
  return cpus;
}

std::vector<std::string> parse_address(const std::string& typed) {
  if (typed.find("+0x") != std::string::npos || typed.find('*') != std::string::npos) return {typed};
  throw UsageError("'" + typed + "' is no address in code", "write one like main+0x10, or main+*");
}

/// A path also matches by its last parts.
template <Label (*LabelOf)(const LabelInput&)>
bool matches_path(const std::string& pattern, const LabelInput& of) {
  const std::string path = label_text(LabelOf(of));
  return text::matches_pattern(pattern, path) || text::matches_pattern("*/" + pattern, path);
}

template <auto Field>
bool matches_owner(const std::string& pattern, const LabelInput& of) {
  return text::matches_pattern(pattern, of.hit.owner->*Field);
}

template <Label (*LabelOf)(const LabelInput&)>
bool matches_name_of_function(const std::string& pattern, const LabelInput& of) {
  return matches_function(pattern, label_text(LabelOf(of)));
}

bool matches_cgroup(const std::string& typed, const LabelInput& of) {
  constexpr std::string_view kMount = "/sys/fs/cgroup";
  std::string pattern = typed.substr(typed.starts_with(kMount) ? kMount.size() : 0);
  if (!pattern.starts_with('/') && !pattern.starts_with('*')) pattern.insert(pattern.begin(), '/');
  if (pattern.ends_with('/')) pattern.pop_back();
  const std::string& path = of.hit.owner->cgroup;
  return text::matches_pattern(pattern, path) || text::matches_pattern(pattern + "/*", path);
}

Label target_label(const LabelInput& of) {
  return of.hit.target.code->name;
}

bool matches_module_of(const std::string& pattern, const LabelInput& of) {
  return matches_module(pattern, *of.hit.module);
}

bool matches_build_of(const std::string& start, const LabelInput& of) {
  return !start.empty() && matches_build(start, *of.hit.module);
}

constexpr KeyFilter by_pattern(std::string_view placeholder, std::string_view help,
                               KeyFilter::Matches matches = nullptr) {
  return {placeholder, help, matches};
}

constexpr KeyFilter by_numbers(std::string_view help, KeyFilter::Parse parse) {
  return {.placeholder = "LIST", .help = help, .parse = parse};
}

constexpr KeyFilter by_address(std::string_view help) {
  return {.placeholder = "NAME+OFFSET", .help = help, .parse = parse_address};
}

constexpr KeyFilter by_choice(std::string_view help, std::span<const char* const> choices) {
  return {.help = help, .choices = choices};
}

constexpr KeyFilter kByRange{.placeholder = ""};
constexpr auto kSwitchNames = std::to_array({"on", "off", "unknown"});

constexpr auto kKeys = std::to_array<Key>({
    {"module", kModuleField, [](const LabelInput& of) { return Label(of.hit.module->name); }, "",
     by_pattern("NAME[@BUILD]", "Only this file, [kernel] or [kernel_module]", matches_module_of)},
    {"function", kCodeField, [](const LabelInput& of) { return Label(of.hit.code->name); }, "module",
     by_pattern("NAME", "Only this function")},
    {"address", kCodeField | kOffsetField, address_label, "module",
     by_address("Only the bucket of code that starts here")},
    {"line", kSourceFields, source_label<line_name>, "inlined",
     by_pattern("NAME:LINE", "Only this source line", matches_path<source_label<line_name>>)},
    {"inlined", kSourceFields, source_label<inlined_name>, "function",
     by_pattern("NAME", "Only this inlined function", matches_name_of_function<source_label<inlined_name>>)},
    {"file", kSourceFields, source_label<file_name>, "module",
     by_pattern("PATH", "Only this source file", matches_path<source_label<file_name>>)},
    {"branch", kBranchFields,
     [](const LabelInput& of) { return Label(branch_source(of) + " -> " + branch_target(of)); }, "to"},
    {"from", kBranchFields, [](const LabelInput& of) { return Label(branch_source(of)); }, "module",
     by_address("Only the branches at this address")},
    {"to", kBranchFields, [](const LabelInput& of) { return Label(branch_target(of)); }, "from",
     by_address("Only the branches to this address")},
    {"target", kCodeField | kTargetField, target_label, "function",
     by_pattern("NAME", "Only the branches into this function", matches_name_of_function<target_label>)},
    {"level", kLevelField,
     [](const LabelInput& of) { return enum_label(kOutcomeNames, of.hit.operation->key.outcome); }},
    {"data", kDataField | kStateField | kPidField, data_label, "pid",
     by_pattern("ADDRESS", "Only the loads from this address")},
    {"build", kModuleField,
     [](const LabelInput& of) { return name_or(build_label(*of.hit.module), "[none]"); }, "module",
     by_pattern("ID", "Only the build whose ID starts so", matches_build_of)},
    {"process", kOwnerField, [](const LabelInput& of) { return name_or(of.hit.owner->process, "[unknown]"); },
     "",
     by_pattern("NAME", "Only this program; filters may repeat, and * matches anything",
                matches_owner<&Owner::process>)},
    {"pid", kPidField, thread_label<&Thread::pid>, "", by_numbers("Only these processes", parse_ids)},
    {"thread", kThreadField, thread_label<&Thread::name>, "tid",
     by_pattern("NAME", "Only threads of this name")},
    {"tid", kThreadField, thread_label<&Thread::tid>, "", by_numbers("Only these threads", parse_ids)},
    {"cgroup", kOwnerField, [](const LabelInput& of) { return name_or(of.hit.owner->cgroup, "[unknown]"); },
     "", by_pattern("PATH", "Only this cgroup and those below it", matches_cgroup)},
    {"container", kOwnerField,
     [](const LabelInput& of) { return name_or(of.hit.owner->container, "[none]"); }, "",
     by_pattern("NAME", "Only this container or systemd unit", matches_owner<&Owner::container>)},
    {"cpu", kCpuField, [](const LabelInput& of) { return thread_number(of, of.hit.cpu); }, "",
     by_numbers("Only these CPUs, as in 0,2-5", parse_cpus)},
    {"mode", kStateField, [](const LabelInput& of) { return enum_label(kModeNames, of.hit.state.mode); }, "",
     by_choice("Only code that ran in this mode", kModeNames)},
    {"context", kStateField,
     [](const LabelInput& of) { return enum_label(kContextNames, of.hit.state.context); }, "",
     by_choice("Only code that ran in this context", kContextNames)},
    {"interrupts", kStateField | kRunField,
     [](const LabelInput& of) { return switch_label(of, of.run.stored.run.sees_interrupts, kInterruptsOff); },
     "", by_choice("Only code that ran with interrupts on, or off", kSwitchNames)},
    {"preemption", kStateField | kRunField,
     [](const LabelInput& of) { return switch_label(of, of.run.stored.run.sees_preemption, kPreemptionOff); },
     "", by_choice("Only code that ran with preemption on, or off", kSwitchNames)},
    {"time", kTimeField, [](const LabelInput& of) { return Label(text::iso_time(of.step)); }, "", kByRange},
    {"run", kRunField, [](const LabelInput& of) { return Label(of.run.stored.id); }, "", kByRange},
    {"host", kRunField, [](const LabelInput& of) { return Label(of.run.stored.run.host); }, "",
     by_pattern("NAME", "Only the runs on this host")},
});

const Key& key_named(std::string_view name) {
  const auto* const key = std::ranges::find(kKeys, name, &Key::name);
  if (key != kKeys.end()) return *key;
  std::vector<std::string> known;
  for (const Key& other : kKeys) known.emplace_back(other.name);
  throw UsageError(fmt::format("there is no key '{}'", name),
                   text::suggestion(name, known, "choose from " + key_list()));
}

}  // namespace

std::string key_list() {
  std::string list;
  for (const Key& key : kKeys) list.append(list.empty() ? "" : ", ").append(key.name);
  return list;
}

Keys filter_keys() {
  Keys keys;
  for (const char* usual : {"pid", "process", "module", "function", "cgroup", "container"})
    keys.push_back(&key_named(usual));
  for (const Key& key : kKeys) {
    if (!key.filter.placeholder.empty() && !has_key(keys, key.name)) keys.push_back(&key);
  }
  return keys;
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

unsigned fields_of(const Keys& keys) {
  unsigned fields = 0;
  for (const Key* key : keys) fields |= key->fields;
  return fields;
}

Grain grain_for(unsigned fields) {
  constexpr unsigned kOperationFields = kTargetField | kLevelField | kDataField;
  if ((fields & (kOffsetField | kPidField | kThreadField | kCpuField | kOperationFields)) != 0)
    return Grain::instruction;
  return (fields & kCodeField) != 0 ? Grain::function : Grain::module;
}

Population population_for(unsigned fields, bool loads) {
  loads = loads || (fields & (kLevelField | kDataField)) != 0;
  if ((fields & kTargetField) == 0) return loads ? Population::loads : Population::samples;
  if (loads) throw UsageError("a report is of branches or of loads", "ask for them one at a time");
  return Population::branches;
}

Label label_of(const Key& key, const LabelInput& input) {
  // Nothing is known of the CPU or the thread that took such events.
  constexpr unsigned kSampledFields = kPidField | kThreadField | kCpuField | kStateField;
  if ((key.fields & kSampledFields) != 0 && input.hit.unsampled()) return input.hit.module->name;
  return key.label(input);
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
