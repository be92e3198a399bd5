// SPDX-License-Identifier: GPL-2.0-or-later
#include <fmt/core.h>

#include <memory>

#include "base/cli/command.h"
#include "base/model/error.h"
#include "present/run_reports.h"
#include "store/archive.h"
#include "store/local/replay.h"
#include "store/raw/raw_reader.h"

namespace pmc::pmcctl {
namespace {

/// Returns whether the run has a window.
bool replay_run(raw::Reader& reader, store::Archive& archive, store::ReplayTotals& totals) {
  store::Replay replay(archive.writer(), archive.dir(), reader.run(), totals);
  while (const std::optional<Window> window = reader.next()) {
    replay.add(*window, !reader.cut().empty());
    archive.renew_reports(replay.run().value());
  }
  for (const std::string& repair : archive.take_repairs()) cli::tell(repair);
  if (!reader.cut().empty()) cli::tell(reader.cut());
  const std::optional<RunId> run = replay.run();
  if (!run) return false;
  if (reader.cut().empty()) replay.end();  // Else it is as a recording that was killed.
  archive.write_reports(*run, false);
  return true;
}

int replay(const std::string& file, const std::string& dir) {
  raw::Reader reader(file);
  reader.check_ahead();
  store::Archive archive(dir, store::Limits::none(), present::run_reports);
  for (const std::string& repair : archive.take_repairs()) cli::tell(repair);
  store::ReplayTotals totals;
  bool any = false;
  try {
    do {
      any = replay_run(reader, archive, totals) || any;
    } while (reader.next_run());
  } catch (const Error& error) {
    if (totals.added == 0) throw;
    throw Error(fmt::format("{}; {} samples are stored, and replaying again will not double them",
                            error.what(), totals.added));
  }
  if (!any) throw Error(file + " holds no whole sample", "record again");
  if (totals.left_out > 0) {
    throw Error(fmt::format("{} samples could not be added, since {} has rolled up a part of their window",
                            totals.left_out, dir),
                "the rest is stored; for all of them, replay into another folder");
  }
  cli::tell(fmt::format("{} samples replayed{}; to see them: pmcctl report --dir {}", totals.added,
                        totals.held == 0 ? "" : fmt::format(", and {} were there already", totals.held),
                        dir));
  return EXIT_SUCCESS;
}

}  // namespace

void add_replay_command(cli::Command& program) {
  struct Flags {
    std::string file;
    std::string dir = cli::kDefaultDir;
  };
  const auto flags = std::make_shared<Flags>();
  cli::Command command = program.subcommand("replay", "Turn a stream from record --raw into a store");
  command.argument("FILE", "The stream; - for standard input", flags->file, true);
  command.option("-o,--output,--dir", "DIR", "The store to write (/var/lib/pmcd)", flags->dir);
  command.examples(
      "  pmcctl replay run.jsonl -o prof\n"
      "  ssh web1 pmcctl record -a --duration 30s --raw - | pmcctl replay - -o web1");
  command.action([flags] { return replay(flags->file, flags->dir); });
}

}  // namespace pmc::pmcctl
