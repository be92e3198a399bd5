// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/raw/trace_table.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/text/escape.h"

namespace pmc::raw {
namespace {

/// One row, with its indices followed.
struct TraceRow {
  const SampleRow& sample;
  WallTime time;
  const CountKey& key;
  const Task& task;
  const Function& function;
  const Module& module;
  const std::vector<std::uint64_t>& values;
  std::string pc;
};

std::string csv_row(const TraceRow& row) {
  std::string line =
      fmt::format("{},{},{}.{:09},{},{},{},{},{},{}", row.sample.sequence,
                  row.sample.tsc == 0 ? "" : std::to_string(row.sample.tsc), row.time / kSecond,
                  row.time % kSecond, row.key.cpu, row.task.pid, row.task.tid, row.pc,
                  text::csv_field(row.module.name), text::csv_field(row.function.name));
  for (std::size_t i = 0; i < row.values.size(); ++i)
    line += fmt::format(",{},{}", row.values[i], row.sample.counters.at(i));
  return line + '\n';
}

std::string json_row(const TraceRow& row, const std::vector<std::string>& names) {
  using Json = nlohmann::ordered_json;
  Json json{{"schema", 1},
            {"sequence", row.sample.sequence},
            {"tsc", row.sample.tsc == 0 ? Json() : Json(row.sample.tsc)},
            {"time", static_cast<double>(row.time) / kSecond},
            {"cpu", row.key.cpu},
            {"pid", row.task.pid},
            {"tid", row.task.tid},
            {"pc", row.pc},
            {"module", text::valid_utf8(row.module.name)},
            {"function", text::valid_utf8(row.function.name)}};
  for (std::size_t i = 0; i < names.size(); ++i) {
    json[names[i]] = row.values[i];
    json[names[i] + "_delta"] = row.sample.counters.at(i);
  }
  return text::printable_json(json.dump()) + '\n';
}

}  // namespace

TraceTable::TraceTable(const std::vector<Event>& events, bool per_cpu, Format format)
    : per_cpu_(per_cpu), format_(format) {
  for (const Event& event : events) names_.push_back(text::valid_utf8(event.name));
}

std::string TraceTable::head() const {
  if (format_ != Format::csv) return "";
  std::string line = "sequence,tsc,time,cpu,pid,tid,pc,module,function";
  for (const std::string& name : names_)
    line += "," + text::csv_field(name) + "," + text::csv_field(name + "_delta");
  return line + '\n';
}

std::string TraceTable::rows(const Window& window, const std::vector<SampleRow>& samples) {
  std::string lines;
  for (const SampleRow& sample : samples) {
    const CountKey& key = window.counts[sample.count].key;
    const Task& task = window.tasks[key.task];
    const Frame& frame = window.frames[key.frame];
    const Function& function = window.functions[frame.function];
    std::vector<std::uint64_t>& values = values_[per_cpu_ ? key.cpu : task.tid];
    values.resize(names_.size());
    for (std::size_t i = 0; i < values.size(); ++i) values[i] += sample.counters.at(i);
    const TraceRow row{sample,   window.from + (sample.time - window.monotonic_from),
                       key,      task,
                       function, window.modules[function.module],
                       values,   fmt::format("{:#x}", key.mode == Mode::user ? sample.pc : frame.offset)};
    lines += format_ == Format::csv ? csv_row(row) : json_row(row, names_);
  }
  return lines;
}

}  // namespace pmc::raw
