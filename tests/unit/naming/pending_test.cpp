// SPDX-License-Identifier: GPL-2.0-or-later
// Code that is stored before its file has been read, and the bounds of what waits for it.
#include <fstream>
#include <random>

#include "code/stored_file.h"
#include "collect/stacks/deferred_samples.h"
#include "query/code_cache.h"
#include "unit/naming/sampled_process.h"

namespace pmc::testing {
namespace {

Module pending_module_of(const Program& program, bool by_inode) {
  Module module = program.module();
  struct stat status {};
  REQUIRE(stat(program.path.c_str(), &status) == 0);
  if (by_inode) module.identity = code::inode_identity(status);
  module.pending = true;
  return module;
}

/// Gives the file another build ID. Its inode, size and time of writing stay.
void rewrite_in_place(const Program& program) {
  const auto written = std::filesystem::last_write_time(program.path);
  const std::string section = output_of("objdump -h " + program.path + " | awk '/build-id/ {print $6}'");
  const std::string before = pending_module_of(program, true).identity;
  do {
    std::fstream(program.path).seekp(std::stol(section, nullptr, 16) + 16).write("changed", 7);
    std::filesystem::last_write_time(program.path, written);
  } while (pending_module_of(program, true).identity == before);  // A file's times move in ticks.
}

/// What a new sampler makes of a stored offset.
Window resumed(const Module& module, std::uint64_t offset) {
  SampledProcess process;
  process.attribution.resume({{module, {offset}}});
  REQUIRE(process.attribution.wait_for_late_names({}));
  Window window = process.named({});
  REQUIRE(window.late_frames.size() == 1);
  CHECK(window.modules.at(window.late_frames[0].pending) == module);
  CHECK(process.named({}).late_frames.empty());
  window.frames = {window.late_frames[0].frame};
  return window;
}

}  // namespace

TEST_CASE("a stored offset is named from the file that ran, and from no other") {
  const Program program;
  const Module module = pending_module_of(program, GENERATE(false, true));
  const Symbol first = symbol("first");
  const Function stored = bare_offset(first.offset + 2, "app");

  const Window window = resumed(module, stored.start);
  CHECK(labels_of(window) == Labels{"app first+2"});
  const Module& found = window.modules.at(window.functions.at(0).module);
  CHECK((build_of(found.identity) == program.module().identity && !found.pending));
  Module queried = module;
  CHECK(query::CodeCache({}, true).with_late_name(queried, stored) == stored);
  CHECK(query::CodeCache({}).with_late_name(queried, stored) ==
        Function{0, first.offset, first.size, "first"});
  CHECK(build_of(queried.identity) == program.module().identity);

  rewrite_in_place(program);
  const Window lost = resumed(module, stored.start);
  CHECK(labels_of(lost) == Labels{"app " + stored.name + "+0"});
  CHECK(!lost.modules.at(lost.functions.at(0).module).pending);
  queried = module;
  CHECK(query::CodeCache({}).with_late_name(queried, stored) == stored);
}

TEST_CASE("a build ID is known in a copy, and an inode is not") {
  const Program program;
  const bool by_inode = GENERATE(false, true);
  const Module module = pending_module_of(program, by_inode);
  std::filesystem::rename(program.path, program.folder + "/old");
  std::filesystem::copy_file(NAMED_PROGRAM, program.path);
  CHECK(resumed(module, symbol("first").offset).functions.at(0).named == !by_inode);
}

TEST_CASE("a merged window has the frames that came for its earlier pieces") {
  const Module real{ModuleKind::file, "build-id:1234", "app"};
  const Module pending{ModuleKind::file, "inode:1", "app", "", "", true};
  Window whole{.modules = {pending},
               .functions = {bare_offset(0x12, "app"), bare_offset(0x50, "app")},
               .frames = {{0, 0x12}, {1, 0x50}}};
  merge(whole,
        {.modules = {real, pending}, .functions = {{0, 0x10, 8, "f"}}, .late_frames = {{1, {0, 0x12}}}});
  CHECK(labels_of(whole) == Labels{"app f+2", "app app+0x50+0"});
  REQUIRE(whole.late_frames.size() == 1);
  CHECK(whole.modules.at(whole.late_frames[0].pending) == pending);
  CHECK(whole.late_frames[0].frame == whole.frames[0]);
}

TEST_CASE("offsets beyond a file's bound, or beyond a hog's share, are stored as offset 0") {
  const auto files =
      std::make_shared<collect::FileImages>(std::make_shared<code::Symbolizer>(std::vector<std::string>()));
  collect::PendingFiles pending({.for_a_file = 3, .in_all = 5, .assured = 2});
  Window window;
  LateNames late;
  FrameWriter writer(window, late);
  using Offsets = std::vector<std::uint64_t>;
  const auto stored = [&](const std::shared_ptr<collect::FileImage>& image, const Offsets& offsets) {
    Offsets kept;
    for (const Frame& frame : pending.add(image, offsets, writer)) kept.push_back(frame.offset);
    return kept;
  };
  const auto image = [&] {
    return std::make_shared<collect::FileImage>(*files, Mapping{.inode = 1, .path = "/app"});
  };
  const auto first = image();
  CHECK(stored(first, {1, 2, 3, 4, 5}) == Offsets{1, 2, 3, 0, 0});
  CHECK(stored(image(), {1, 2}) == Offsets{1, 0});
  CHECK(stored(first, {2, 6}) == Offsets{2, 0});
  // Two files of which only the inode's number is known are never taken for one.
  CHECK(window.modules.size() == 2);
}

TEST_CASE("no module's names take a window's room from the others") {
  Window window;
  LateNames late;
  FrameWriter writer(window, late);
  const std::string name(4096, 'x');
  const auto named_of = [&](const std::string& module, std::uint64_t functions) {
    const std::uint32_t index = writer.add({ModuleKind::file, module, module});
    std::size_t named = 0;
    for (std::uint64_t start = 0; start < functions; ++start) {
      const Frame frame = writer.frame(index, {0, start * 16, 16, name}, start * 16 + 1);
      const Function& function = window.functions.at(frame.function);
      if (function.start != start * 16 || frame.offset != start * 16 + 1) return SIZE_MAX;
      named += function.named ? 1 : 0;
    }
    return named;
  };
  CHECK(named_of("hog", 2000) == 1024);
  CHECK(window.modules.at(0).unnamed_reason.starts_with("its names were too many"));
  CHECK(named_of("second hog", 2000) == 512);
  for (int more = 0; more < 12; ++more) named_of(std::to_string(more), 300);
  CHECK(named_of("newcomer", 4) == 4);
}

TEST_CASE("a thread's deferred samples share the outer part of their stacks, and get it back") {
  std::mt19937 random(1);  // NOLINT(cert-msc*)
  const auto noise = [&] { return static_cast<std::byte>(random()); };
  std::vector<std::byte> stack(200'000);
  std::vector<std::vector<std::byte>> slices;
  collect::DeferredSamples deferred;
  const auto image = std::make_shared<OpaqueImage>(Module{}, true);
  for (int index = 0; index < 100; ++index) {
    std::generate_n(stack.begin(), index % 50 == 0 ? stack.size() : 2000, noise);
    slices.emplace_back(stack.begin() + static_cast<int>(8 * (random() % 100)), stack.end());
    const auto sampled = std::make_shared<SampledStack>(SampledStack{.slice = slices.back()});
    deferred.add(image, {}, {.sample = {.stack = sampled}, .bytes = sampled->slice.size()});
  }
  CHECK(deferred.bytes() < 2 * 200'000 + 98 * 2600);
  std::vector<std::vector<std::byte>> restored;
  collect::DeferredSamples::Group group = deferred.take_largest();
  for (collect::DeferredSample& sample : group.samples) {
    collect::restore_slice(sample.sample);
    restored.push_back(sample.sample.stack->slice);
  }
  CHECK((restored == slices));
}

TEST_CASE("the user whose deferred samples take most room gives them up first") {
  collect::DeferredSamples deferred;
  const auto add = [&](std::uint32_t user, std::size_t bytes) {
    const auto image = std::make_shared<OpaqueImage>(Module(), false);
    deferred.add(image, {user, 100 + user}, {.bytes = bytes});
  };
  add(1, 30);
  add(1, 25);
  add(2, 40);
  CHECK((deferred.bytes() == 95 && deferred.newest_wait() == 102));
  for (const std::size_t bytes : {30, 40, 25}) CHECK(deferred.take_largest().bytes == bytes);
  CHECK((deferred.empty() && deferred.bytes() == 0));
}

}  // namespace pmc::testing
