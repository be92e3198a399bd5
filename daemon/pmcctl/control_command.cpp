// SPDX-License-Identifier: GPL-2.0-or-later
// start, stop, status, reload and shutdown.
#include <fmt/core.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "base/cli/command.h"
#include "base/control.h"
#include "base/text/escape.h"
#include "base/text/suggest.h"

namespace pmc::pmcctl {
namespace {

using StatusJson = nlohmann::ordered_json;

/// A label and its words, wrapped to 80 columns. A remedy begins a line, so that it can be copied.
std::string status_field(const std::string& label, const std::string& words) {
  constexpr std::size_t kLabelWidth = 10;
  constexpr std::size_t kWordsWidth = 80 - kLabelWidth;
  std::string lines;
  for (std::string rest = text::printable(words); !rest.empty();) {
    std::size_t end = rest.size();
    if (end > kWordsWidth) {
      const std::size_t remedy = rest.rfind("; ", kWordsWidth - 1);
      end = std::min(remedy != std::string::npos ? remedy + 1 : rest.rfind(' ', kWordsWidth), end);
    }
    lines += fmt::format("{:{}}{}\n", lines.empty() ? label : "", kLabelWidth, rest.substr(0, end));
    rest.erase(0, end + 1);
  }
  return lines;
}

/// Nothing if naming is not behind.
std::string naming_fields(const StatusJson& naming) {
  std::string lines;
  if (const auto files = naming.value("files", 0UL); files > 0) {
    lines += status_field("naming", fmt::format("behind on {} {}, for up to {:.1f} s", files,
                                                files == 1 ? "file" : "files", naming.value("seconds", 0.0)));
  }
  for (const StatusJson& file : naming.value("oldest", StatusJson())) {
    lines +=
        status_field("", fmt::format("{} ({:.1f} s)", file.value("path", ""), file.value("seconds", 0.0)));
  }
  if (const auto maps = naming.value("maps", 0UL); maps > 0) {
    lines += status_field(
        "naming", fmt::format("behind on {} JIT {}, with {} KiB to read", maps, maps == 1 ? "map" : "maps",
                              (naming.value("map_bytes", 0UL) + 1023) / 1024));
  }
  return lines;
}

/// Nothing while it takes no samples.
std::string overhead_fields(const StatusJson& overhead) {
  if (overhead.is_null()) return "";
  const auto percent = [&](const char* key) { return overhead.at(key).get<double>(); };
  std::vector<std::string> rates;
  for (const StatusJson& rate : overhead.at("rates")) {
    const StatusJson& period = rate.at("period");
    rates.push_back(
        rate.at("event").get<std::string>() +
        (period.is_null() ? " at " + rate.at("frequency").dump() + " Hz" : " every " + period.dump()) +
        (rate.at("lowered").get<bool>() ? " (lowered)" : ""));
  }
  const std::string cap =
      overhead.at("max_percent").is_null() ? "no cap" : fmt::format("a cap of {}%", percent("max_percent"));
  return status_field("rate", text::comma_list(rates)) +
         status_field("overhead", fmt::format("{:.2f}% of the machine in the last 15 s, with {}",
                                              percent("percent"), cap)) +
         status_field("", fmt::format("daemon {:.2f}%, symbolizer {:.2f}%, interrupts {:.2f}%{}",
                                      percent("daemon_percent"), percent("symbolizer_percent"),
                                      percent("interrupts_percent"),
                                      overhead.at("estimated").get<bool>() ? " (an estimate)" : ""));
}

/// Nothing while all is well.
std::string symbolizer_text(const StatusJson& symbolizer) {
  const StatusJson& problem = symbolizer.at("problem");
  std::string lines;
  if (problem.is_string())
    lines += status_field("problem", "programs cannot be named: " + problem.get<std::string>());
  for (const StatusJson& part : symbolizer.at("sandbox_missing"))
    lines += status_field("sandbox", "lacks " + part.get<std::string>());
  const StatusJson& shown = symbolizer.at("last_fatal_inputs");
  for (const StatusJson& input : shown)
    lines += status_field("unread",
                          input.at("name").get<std::string>() + ": " + input.at("reason").get<std::string>());
  if (const auto all = symbolizer.at("fatal_inputs").get<std::size_t>(); all > shown.size())
    lines += status_field("unread", fmt::format("{} in all killed the symbolizer", all));
  return lines;
}

std::string status_text(const StatusJson& status) {
  const auto words = [](const StatusJson& value) {
    return value.is_string() ? value.get<std::string>() : "";
  };
  const auto number = [](const StatusJson& value) { return value.get<std::uint64_t>(); };
  const StatusJson& store = status.at("store");
  std::string lines =
      status_field("state", fmt::format("{} (pid {})", words(status.at("state")), number(status.at("pid"))));
  lines += status_field("paused", words(status.at("paused")));
  lines += status_field("source", words(status.at("source")));
  lines += status_field("backend", words(status.at("backend")));
  lines += status_field("why", words(status.at("reason")));
  lines += status_field("scope", words(status.at("scope")));
  lines += status_field("events", text::comma_list(status.at("events")));
  for (const StatusJson& event : status.at("missing")) {
    lines += status_field("missing", words(event.at("name")) + ": " + words(event.at("reason")));
  }
  for (const StatusJson& note : status.at("notes")) lines += status_field("note", words(note));
  for (const StatusJson& feature : status.value("kernel_lacks", StatusJson::array()))
    lines +=
        status_field("kernel", "lacks " + words(feature.at("name")) + ": " + words(feature.at("effect")));
  lines += status_field(
      "samples", fmt::format("{}, and {} lost", number(status.at("samples")), number(status.at("lost"))));
  if (const auto throttled = status.at("throttled_seconds").get<double>(); throttled > 0) {
    lines +=
        status_field("throttled", fmt::format("for {:.3f} s; sample less often with -F or -c", throttled));
  }
  lines += overhead_fields(status.value("overhead", StatusJson()));
  lines += naming_fields(status.value("naming", StatusJson::object()));
  lines += status_field("store", fmt::format("{} ({:.1f} MiB)", words(store.at("dir")),
                                             store.at("bytes").get<double>() / (1U << 20U)));
  lines += status_field("problem", words(store.at("problem")));
  if (number(store.at("windows_dropped")) > 0) {
    lines += status_field(
        "dropped", fmt::format("{} windows, with {} samples, could not be stored",
                               number(store.at("windows_dropped")), number(store.at("samples_dropped"))));
  }
  lines += status_field("repaired", words(store.value("last_repair", StatusJson())));
  for (const StatusJson& file : store.value("damaged_files", StatusJson::array())) {
    lines += status_field("damaged", words(file));
  }
  if (const std::string address = words(status.value("listen", StatusJson())); !address.empty()) {
    lines += status_field("serving", "http://" + address + "/metrics");
  }
  if (status.contains("symbolizer")) lines += symbolizer_text(status.at("symbolizer"));
  lines += status_field("config", words(status.value("config", StatusJson())));
  lines += status_field("refused", words(status.value("reload_problem", StatusJson())));
  return lines + status_field("report", words(status.at("report")));
}

void add_daemon_request(cli::Command& program, const std::string& request, const std::string& summary) {
  struct Flags {
    std::string dir = cli::kDefaultDir;
    std::string format = "text";
  };
  const auto flags = std::make_shared<Flags>();
  cli::Command command = program.subcommand(request, summary);
  command.option("-d,--dir", "DIR", "The daemon's store (/var/lib/pmcd)", flags->dir);
  command.choice("--format", {"text", "json"}, "json prints the daemon's status (text)", flags->format);
  command.examples("  pmcctl " + request + "\n  pmcctl " + request + " --dir /srv/profiles --format json");
  command.action([flags, request] {
    const auto status = StatusJson::parse(control::ask_daemon(flags->dir, request, request == "shutdown"));
    if (flags->format == "json") {
      cli::print(text::printable_json(status.dump(2)) + "\n");
    } else if (request == "status") {
      cli::print(status_text(status));
    } else if (request == "stop" && status.at("report").is_string()) {
      cli::tell("the report is in " + status.at("report").get<std::string>());
    }
    return EXIT_SUCCESS;
  });
}

}  // namespace

void add_control_command(cli::Command& program) {
  add_daemon_request(program, "start", "Make the daemon sample");
  add_daemon_request(program, "stop", "Stop sampling, and return when the report is on disk");
  add_daemon_request(program, "status", "Show what the daemon is doing, and why in that way");
  add_daemon_request(program, "reload", "Make the daemon read its configuration file again");
  add_daemon_request(program, "shutdown", "Stop sampling, and end the daemon");
}

}  // namespace pmc::pmcctl
