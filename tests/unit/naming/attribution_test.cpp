// SPDX-License-Identifier: GPL-2.0-or-later
#include <fstream>

#include "collect/jit/jit_questions.h"
#include "collect/naming/late_names.h"
#include "unit/naming/sampled_process.h"

namespace pmc::testing {
namespace {

constexpr std::uint64_t kFile = SampledProcess::kFileBase;
constexpr std::uint64_t kJit = SampledProcess::kJitBase;

struct PerfMap {
  PerfMap() { std::filesystem::remove(path); }
  ~PerfMap() { std::filesystem::remove(path); }
  void add(std::uint64_t start, const std::string& name) const {
    std::ofstream(path, std::ios::app) << fmt::format("{:x} 40 {}\n", start, name);
  }
  const std::string path = fmt::format("/tmp/perf-{}.map", getpid());
};

/// An interpreter's function, whose offsets are lines.
struct Script : Image {
  std::vector<Frame> name(std::span<const std::uint64_t> offsets, FrameWriter& writer) override {
    const std::uint32_t module = writer.add({ModuleKind::interpreted, "python:1", "[python]", "/cart.py"});
    std::vector<Frame> frames;
    for (const std::uint64_t line : offsets)
      frames.push_back(writer.frame(module, {0, 10, 5, "Cart.total"}, line));
    return frames;
  }
};

struct FetchedFile : NamedCode {
  using NamedCode::NamedCode;
  Module module(const std::string& /*unnamed_reason*/) override {
    return {ModuleKind::file, "build-id:1", "app"};
  }
};

}  // namespace

TEST_CASE("a tally's frames are named in its own order, whatever their images") {
  const Program program;
  SampledProcess process;
  process.map(SampledProcess::mapping_of(program.path));
  const auto script = std::make_shared<Script>();
  const std::uint64_t first = kFile + symbol("first").offset;
  const Window window = process.named({process.locate(kFile + symbol("second").offset + 4),
                                       {script, 12},
                                       process.locate(first + 2),
                                       process.locate(kFile - 1),
                                       process.locate(first),
                                       {script, 10},
                                       process.locate(1, Mode::guest)});
  CHECK(labels_of(window) == Labels{"app second+4", "[python] Cart.total+2", "app first+2",
                                    "[unknown] [unknown]+0", "app first+0", "[python] Cart.total+0",
                                    "[unknown] [unknown]+0"});
  CHECK(window.functions.size() == 5);
  CHECK(build_of(window.modules.at(window.functions[window.frames[0].function].module).identity) ==
        program.module().identity);
}

TEST_CASE("every one of many offsets in a file gets its own frame") {
  const Program program;
  SampledProcess process;
  process.map(SampledProcess::mapping_of(program.path));
  std::vector<CodeLocation> locations;
  for (std::uint64_t offset = 0; offset < 10'000; ++offset)
    locations.push_back(process.locate(kFile + offset));
  const Window window = process.named(locations);
  std::uint64_t next = 0;
  CHECK(std::ranges::all_of(window.frames, [&](const Frame& frame) { return frame.offset == next++; }));
  const Labels labels = labels_of(window);
  CHECK(std::ranges::count_if(labels, [](const std::string& label) {
          return label.starts_with("app second+");
        }) == static_cast<std::ptrdiff_t>(symbol("second").size));
}

TEST_CASE("a file that another has replaced lends no names to what ran") {
  const Program program;
  const Mapping mapping = SampledProcess::mapping_of(program.path);
  std::filesystem::rename(program.path, program.folder + "/old");
  std::filesystem::copy_file(NAMED_PROGRAM, program.path);
  SampledProcess process;
  process.map(mapping);
  const std::uint64_t offset = symbol("first").offset;
  const Window window = process.named({process.locate(kFile + offset)});
  CHECK(window.functions == std::vector<Function>{{0, offset, 0, fmt::format("app+{:#x}", offset), false}});
  CHECK(window.modules.at(0).identity.starts_with("unread:"));
  CHECK(window.modules.at(0).unnamed_reason.starts_with("the file was gone or changed"));
}

TEST_CASE("an exec ends a process's mappings and changes its name") {
  const Program program;
  SampledProcess process;
  process.map(SampledProcess::mapping_of(program.path));
  CHECK(process.locate(kFile).image != nullptr);
  CHECK(process.attribution.task_of(process.sample())->process == "app");
  process.feed(Rename{++process.now, process.pid, process.pid, true, "next"});
  CHECK(process.locate(kFile).image == nullptr);
  CHECK(process.attribution.task_of(process.sample())->process == "next");
}

TEST_CASE("a map that comes late names earlier windows, once") {
  const PerfMap map;
  SampledProcess process;
  process.map();
  const Window early = process.named({process.locate(kJit + 8), process.locate(kJit + 0x108)});
  CHECK(early.functions ==
        std::vector<Function>{{0, kJit + 8, 1, "[jit]", false}, {0, kJit + 0x108, 1, "[jit]", false}});

  map.add(kJit, "hot");
  map.add(kJit + 0x200, "warm");
  std::vector<CodeLocation> locations;
  for (const std::uint64_t offset : {0x201, 1, 0x202}) {
    process.now += 10 * kMillisecond;  // Each is in an image of its own.
    locations.push_back(process.locate(kJit + offset));
  }
  const Window later = process.named(locations);
  CHECK(labels_of(later) == Labels{"[jit] warm+1", "[jit] hot+1", "[jit] warm+2"});
  CHECK(later.late_names == std::vector<Function>{{0, kJit + 8, 1, "hot"}});
  CHECK(later.modules.at(0).identity == early.modules.at(0).identity);

  map.add(kJit + 0x100, "cold");
  CHECK(process.named({}).late_names == std::vector<Function>{{0, kJit + 0x108, 1, "cold"}});
}

TEST_CASE("a runtime's samples keep their own names across intervals and requests") {
  const PerfMap map;
  for (std::uint64_t i = 0; i < 7; ++i) map.add(kJit + i * 0x40, fmt::format("f{}", i));
  SampledProcess process;
  process.map();
  for (int window = 0; window < 2; ++window) {
    std::vector<CodeLocation> locations;
    Labels expected;
    for (std::uint64_t i = window; i < 3 * kMostLookups; ++i) {
      process.now += 300'000;
      locations.push_back(process.locate(kJit + i % 7 * 0x40 + i % 5));
      expected.push_back(fmt::format("[jit] f{}+{}", i % 7, i % 5));
    }
    CHECK((labels_of(process.named(locations)) == expected));
  }
}

TEST_CASE("only so many addresses wait for a map") {
  const PerfMap map;
  SampledProcess process;
  process.map();
  std::vector<CodeLocation> locations;
  for (std::size_t i = 0; i < collect::JitQuestions::kMostUnannounced + 100; ++i)
    locations.push_back(process.locate(kJit + i));
  CHECK(process.named(locations).functions.size() == collect::JitQuestions::kMostUnannounced + 1);
}

TEST_CASE("a file's late names are only for functions that were stored with their true bounds") {
  const Program program;
  code::Symbolizer symbolizer({});
  const auto file = std::make_shared<FetchedFile>(symbolizer.new_id());
  file->expects_names = true;
  const Symbol first = symbol("first");
  LateNames late;
  late.expect(file, {0, first.offset, first.size});
  late.expect(file, {0, symbol("second").offset + 1, 1});
  Window window;
  FrameWriter writer(window, late);
  late.collect(symbolizer, writer, window.late_names);
  CHECK(window.late_names.empty());

  program.load(symbolizer, file->id);
  file->has_late_names = true;
  file->expects_names = false;
  late.collect(symbolizer, writer, window.late_names);
  CHECK(window.late_names == std::vector<Function>{{0, first.offset, first.size, "first"}});
  CHECK(file.use_count() == 1);
}

TEST_CASE("code that the kernel generates has its name until it is freed or replaced") {
  constexpr std::uint64_t kStart = 0xffff'f000'0000'0000;
  SampledProcess process;
  process.feed(KernelCode{++process.now, kStart, 64, true, false, "bpf_prog_old"});
  const CodeLocation old = process.locate(kStart + 63, Mode::kernel);
  process.feed(KernelCode{++process.now, kStart + 32, 64, false, false, "ftrace_trampoline"});
  const CodeLocation freed = process.locate(kStart, Mode::kernel);
  const CodeLocation fresh = process.locate(kStart + 63, Mode::kernel);
  process.feed(SidebandLoss{++process.now});
  CHECK(labels_of(process.named({old, freed, fresh, process.locate(kStart + 63, Mode::kernel)})) ==
        Labels{"[bpf] bpf_prog_old+63", "[kernel] [kernel]+0", "[trampoline] ftrace_trampoline+31",
               "[kernel] [kernel]+0"});
}

}  // namespace pmc::testing
