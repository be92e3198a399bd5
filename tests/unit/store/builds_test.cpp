// SPDX-License-Identifier: GPL-2.0-or-later
// What a store's builds/ keeps when not everything fits.
#include "store/local/builds.h"

#include <fcntl.h>

#include <filesystem>

#include "base/os/file.h"
#include "unit/catch.h"
#include "unit/store/made_up.h"

namespace made_up {
namespace {

constexpr std::uint64_t kBuildBytes = 100'000;

/// A store that has room for three builds.
class Keeping {
 public:
  Keeping() {
    record(dir_.path(), {window_of(kMidnight, {{}})});
    chmod((dir_.path() + "/store.db").c_str(), 0600);
    builds.set_limit(kMaxSize);
  }

  void add(const std::string& identity, uid_t owner, std::uint64_t frames, bool is_public = true) {
    os::replace_file(dir_.path() + "/program", std::string(kBuildBytes, identity[0]));
    const os::Fd file(open((dir_.path() + "/program").c_str(), O_RDONLY | O_CLOEXEC));
    builds.add({.identity = identity}, owner, frames, {file.get(), is_public}, {});
  }

  /// The identities of those that are on disk.
  [[nodiscard]] std::string kept() const {
    std::string identities;
    for (const store::KeptFile& file : store::list_kept_files(dir_.path()))
      identities += os::read_file(file.path).value().at(0);
    std::ranges::sort(identities);
    return identities;
  }
  [[nodiscard]] const std::string& dir() const { return dir_.path(); }

  static constexpr std::uint64_t kMaxSize = 4 * (7 * kBuildBytes / 2);

 private:
  TempDir dir_;

 public:
  store::Builds builds{dir_.path()};
};

}  // namespace

TEST_CASE("a build makes room only for one that is used far more") {
  Keeping store;
  for (const auto& [identity, frames] : Sums{{"a", 100}, {"b", 10}, {"c", 50}, {"d", 15}})
    store.add(identity, 1, frames);
  CHECK(store.kept() == "abc");
  store.add("d", 1, 25);
  CHECK(store.kept() == "acd");
  store.builds.set_limit(Keeping::kMaxSize / 2);
  CHECK(store.kept() == "a");
}

TEST_CASE("the user who keeps most builds pays, however busy those are") {
  Keeping store;
  store.add("a", 1, 1);
  for (const auto& [identity, frames] : Sums{{"x", 100}, {"y", 1000}, {"z", 10'000}})
    store.add(identity, 2, frames);
  CHECK(store.kept() == "ayz");
  store.add("b", 3, 1);
  CHECK(store.kept() == "abz");
}

TEST_CASE("private builds go when others may read the store") {
  Keeping store;
  store.add("a", 1, 1);
  store.add("p", 1, 1, false);
  REQUIRE(store.kept() == "ap");
  chmod((store.dir() + "/store.db").c_str(), 0644);
  store::Builds later(store.dir());
  later.set_limit(Keeping::kMaxSize);
  store.add("q", 1, 1, false);
  CHECK(store.kept() == "a");
}

TEST_CASE("builds go with their history, and nothing else in the folder does") {
  Keeping store;
  store.add("a", 1, 1);
  store.add("b", 1, 1);
  os::replace_file(store.dir() + "/builds/notes.txt", "mine");
  store::Builds(store.dir()).keep_only({{.identity = "b"}});
  CHECK(store.kept() == "b");
  CHECK(os::read_file(store.dir() + "/builds/notes.txt") == "mine");
}

TEST_CASE("no link leads a copy out of the store") {
  Keeping store;
  const TempDir elsewhere;
  std::filesystem::create_directory_symlink(elsewhere.path(), store.dir() + "/builds");
  store.add("a", 1, 1);
  CHECK(std::filesystem::is_empty(elsewhere.path()));
  CHECK(store.builds.bytes() == 0);
}

}  // namespace made_up
