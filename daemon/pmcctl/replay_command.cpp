// SPDX-License-Identifier: GPL-2.0-or-later
#include <fmt/core.h>

#include <memory>

#include "cli/command.h"
#include "model/error.h"
#include "raw/raw_reader.h"
#include "service/archive.h"

namespace pmc::pmcctl {
namespace {

int replay(const std::string& file, const std::string& dir) {
  raw::Reader reader(file);
  service::Archive archive(dir, store::Limits::none());
  archive.begin(reader.run());
  while (const std::optional<Window> window = reader.next()) {
    archive.append(*window);
    if (archive.health().windows_dropped > 0) throw Error(archive.health().problem);
  }
  if (!reader.damage().empty()) cli::tell(reader.damage());
  if (archive.end().empty()) throw Error(file + " holds no whole sample", "record again");
  cli::tell(fmt::format("{} samples replayed; to see them: pmcctl report --dir {}", reader.samples(), dir));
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
