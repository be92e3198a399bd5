// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/keys.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/model/index.h"
#include "base/model/wait.h"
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
  if (code.folded) return code.name;
  if (code.named) return fmt::format("{}+0x{:x}", code.name, offset);
  return fmt::format("{}+0x{:x}", code.module->name, code.start + offset);
}

Label address_label(const LabelInput& of) {
  if (!of.hit.has_offset) return {};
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
  if (of.hit.thread == nullptr) return {};
  const std::uint64_t data = of.hit.operation->key.data;
  if (data != 0) return fmt::format("0x{:x}", data / of.bucket * of.bucket);
  return of.hit.state.mode == Mode::kernel ? "[kernel]" : "[unknown]";
}

constexpr unsigned kBranchFields = kCodeField | kOffsetField | kLineField | kTargetField;

constexpr unsigned kSourceFields = kCodeField | kOffsetField | kLineField;

template <std::string (*Spell)(const lines::SourceLocation&, const Module&)>
Label source_label(const LabelInput& of) {
  if (!of.hit.has_offset || of.hit.code->folded) return {};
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
bool matches_path(std::string_view pattern, std::string_view path, const Hit& /*hit*/) {
  return text::matches_pattern(pattern, path) || text::matches_pattern(fmt::format("*/{}", pattern), path);
}

bool matches_function_name(std::string_view pattern, std::string_view name, const Hit& /*hit*/) {
  return matches_function(pattern, name);
}

/// By the name as it is stored, which is empty where the label says that there is none.
bool matches_container(std::string_view pattern, std::string_view /*label*/, const Hit& hit) {
  return text::matches_pattern(pattern, hit.owner->container);
}

/// "python3 [app.py]" also matches by either of its parts.
bool matches_process(std::string_view pattern, std::string_view /*label*/, const Hit& hit) {
  const auto [program, script] = split_process_name(hit.owner->process);
  return text::matches_pattern(pattern, hit.owner->process) ||
         (!script.empty() && (text::matches_pattern(pattern, program) || matches_path(pattern, script, hit)));
}

bool matches_cgroup(std::string_view typed, std::string_view /*label*/, const Hit& hit) {
  constexpr std::string_view kMount = "/sys/fs/cgroup";
  std::string pattern(typed.substr(typed.starts_with(kMount) ? kMount.size() : 0));
  if (!pattern.starts_with('/') && !pattern.starts_with('*')) pattern.insert(pattern.begin(), '/');
  if (pattern.ends_with('/')) pattern.pop_back();
  return text::matches_pattern(pattern, hit.owner->cgroup) ||
         text::matches_pattern(pattern + "/*", hit.owner->cgroup);
}

std::string_view without_scheme(std::string_view identity) {
  return identity.substr(identity.find(':') + 1);
}

bool matches_build(std::string_view start, std::string_view /*label*/, const Hit& hit) {
  return !start.empty() && without_scheme(hit.module->identity).starts_with(start);
}

/// By its name, by its path, or as "NAME@BUILD".
bool matches_module(std::string_view pattern, std::string_view name, const Hit& hit) {
  if (text::matches_pattern(pattern, name) || (!pattern.empty() && pattern == hit.module->path)) return true;
  const std::size_t at = pattern.rfind('@');
  return at != std::string_view::npos && text::matches_pattern(pattern.substr(0, at), name) &&
         without_scheme(hit.module->identity).starts_with(pattern.substr(at + 1));
}

constexpr auto kKeys = std::to_array<Key>({
    {"module", kModuleField, [](const LabelInput& of) { return Label(of.hit.module->name); }, "",
     "NAME[@BUILD]", "Only this file, [kernel] or [kernel_module]", matches_module},
    {"function", kCodeField, [](const LabelInput& of) { return Label(of.hit.code->name); }, "module", "NAME",
     "Only this function"},
    {"address", kCodeField | kOffsetField, address_label, "module", "NAME+OFFSET",
     "Only the bucket of code that starts here", nullptr, parse_address},
    {"line", kSourceFields, source_label<line_name>, "inlined", "NAME:LINE", "Only this source line",
     matches_path},
    {"inlined", kSourceFields, source_label<inlined_name>, "function", "NAME", "Only this inlined function",
     matches_function_name},
    {"file", kSourceFields, source_label<file_name>, "module", "PATH", "Only this source file", matches_path},
    {"branch", kBranchFields,
     [](const LabelInput& of) { return Label(branch_source(of) + " -> " + branch_target(of)); }, "to"},
    {"from", kBranchFields, [](const LabelInput& of) { return Label(branch_source(of)); }, "module",
     "NAME+OFFSET", "Only the branches at this address", nullptr, parse_address},
    {"to", kBranchFields, [](const LabelInput& of) { return Label(branch_target(of)); }, "from",
     "NAME+OFFSET", "Only the branches to this address", nullptr, parse_address},
    {"target", kCodeField | kTargetField,
     [](const LabelInput& of) { return Label(of.hit.target.code->name); }, "function", "NAME",
     "Only the branches into this function", matches_function_name},
    {"level", kLevelField,
     [](const LabelInput& of) { return enum_label(kOutcomeNames, of.hit.operation->key.outcome); }},
    {"data", kDataField | kStateField | kPidField, data_label, "pid", "ADDRESS",
     "Only the loads from this address"},
    {"build", kModuleField,
     [](const LabelInput& of) { return name_or(build_label(*of.hit.module), "[none]"); }, "module", "ID",
     "Only the build whose ID starts so", matches_build},
    {"process", kOwnerField, [](const LabelInput& of) { return name_or(of.hit.owner->process, "[unknown]"); },
     "", "NAME", "Only this program or script; filters may repeat, and * matches anything", matches_process},
    {"pid", kPidField, thread_label<&Thread::pid>, "", "LIST", "Only these processes", nullptr, parse_ids},
    {"thread", kThreadField, thread_label<&Thread::name>, "tid", "NAME", "Only threads of this name"},
    {"tid", kThreadField, thread_label<&Thread::tid>, "", "LIST", "Only these threads", nullptr, parse_ids},
    {"cgroup", kOwnerField, [](const LabelInput& of) { return name_or(of.hit.owner->cgroup, "[unknown]"); },
     "", "PATH", "Only this cgroup and those below it", matches_cgroup},
    {"container", kOwnerField,
     [](const LabelInput& of) { return name_or(of.hit.owner->container, "[none]"); }, "", "NAME",
     "Only this container or systemd unit", matches_container},
    {"cpu", kCpuField,
     [](const LabelInput& of) { return of.hit.thread == nullptr ? Label() : Label(of.hit.cpu); }, "", "LIST",
     "Only these CPUs, as in 0,2-5", nullptr, parse_cpus},
    {"mode", kStateField, [](const LabelInput& of) { return enum_label(kModeNames, of.hit.state.mode); }, "",
     "user|kernel|guest", "Only code that ran in this mode"},
    {"context", kStateField,
     [](const LabelInput& of) { return enum_label(kContextNames, of.hit.state.context); }, "",
     "unknown|task|softirq|hardirq|idle", "Only code that ran in this context"},
    {"interrupts", kStateField | kRunField,
     [](const LabelInput& of) { return switch_label(of, of.run.stored.run.sees_interrupts, kInterruptsOff); },
     "", "on|off|unknown", "Only code that ran with interrupts on, or off"},
    {"preemption", kStateField | kRunField,
     [](const LabelInput& of) { return switch_label(of, of.run.stored.run.sees_preemption, kPreemptionOff); },
     "", "on|off|unknown", "Only code that ran with preemption on, or off"},
    {"wait", kWaitField,
     [](const LabelInput& of) { return enum_label(kWaitNames, wait_of(of.hit.state.flags)); }, "",
     "running|lock|sleep|disk|network|cpu|throttled|other", "Only the time off a CPU for this reason"},
    {"time", kTimeField, [](const LabelInput& of) { return Label(text::iso_time(of.step)); }, "", "TIME",
     "Only this range, as in '03:10 to 03:20', or the --step that starts then"},
    {"run", kRunField, [](const LabelInput& of) { return Label(of.run.stored.id); }, "", "", "", nullptr,
     parse_ids},
    {"host", kRunField, [](const LabelInput& of) { return Label(of.run.stored.run.host); }, "", "NAME",
     "Only the runs on this host"},
});

constexpr Key kUnder{"under",
                     kCodeField | kStackField,
                     [](const LabelInput& of) { return Label(of.hit.code->name); },
                     "",
                     "FUNCTION",
                     "Only the samples that have this function anywhere in their stack"};

const Key& key_among(const Keys& keys, std::string_view name) {
  if (const auto key = std::ranges::find(keys, name, &Key::name); key != keys.end()) return **key;
  std::vector<std::string> known;
  for (const Key* other : keys) known.emplace_back(other->name);
  throw UsageError(fmt::format("there is no key '{}'", name),
                   text::suggestion(name, known, "choose from " + key_list()));
}

const Key& key_named(std::string_view name) {
  Keys keys;
  for (const Key& key : kKeys) keys.push_back(&key);
  return key_among(keys, name);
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
  keys.push_back(&kUnder);
  for (const Key& key : kKeys) {
    if (!has_key(keys, key.name)) keys.push_back(&key);
  }
  return keys;
}

const Key& filter_key_named(std::string_view name) {
  return key_among(filter_keys(), name);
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
  return key.name == "function" || key.name == "under" || key.name == "address" || key.name == "from" ||
         key.name == "branch";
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

std::uint64_t hash_of(std::span<const Label> labels) {
  std::uint64_t hash = 0;
  for (const Label& label : labels) hash = mix(hash, std::hash<Label>()(label));
  return hash;
}

std::string build_label(const Module& module) {
  constexpr std::size_t kLength = 12;
  return std::string(without_scheme(build_of(module.identity)).substr(0, kLength));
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
