// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/worker/file_access.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>

#include "unit/catch.h"
#include "unit/temp_dir.h"

namespace pmc::code {
namespace {

constexpr uid_t kCodeOwner = 1000;
constexpr uid_t kNeighbour = 1001;

/// A user's program, in a folder that all can read.
struct UserProgram {
  UserProgram() {
    chmod(folder.path().c_str(), 0755);
    module.path = put("app", kCodeOwner, 0700);
  }

  [[nodiscard]] std::string put(const std::string& name, uid_t owner, mode_t mode,
                                const char* text = "\177ELF") const {
    const std::string path = folder.path() + "/" + name;
    std::ofstream(path) << text;
    REQUIRE((chown(path.c_str(), owner, owner) == 0 && chmod(path.c_str(), mode) == 0));
    return path;
  }
  [[nodiscard]] bool gets(const FileRequest& request) const {
    const FileAnswer answer = FileAccess({folder.path() + "/tree"}, module)(request);
    if (answer.file) CHECK((fcntl(answer.file.get(), F_GETFL) & O_ACCMODE) == O_RDONLY);
    return static_cast<bool>(answer.file);
  }
  [[nodiscard]] bool gets_part(const std::string& path) const {
    return gets({FileRequest::Kind::dwarf_part, "", path});
  }
  [[nodiscard]] bool gets_debug_file(const std::string& build_id, const std::string& link) const {
    return gets({FileRequest::Kind::debug_file, build_id, link});
  }

  TempDir folder;
  Module module{ModuleKind::file};
};

}  // namespace

TEST_CASE("a worker gets, by path, only ELF files that the code's owner could read") {
  if (geteuid() != 0) return;
  const UserProgram app;
  const std::string top = app.folder.path();
  REQUIRE(mkdir((top + "/closed").c_str(), 0700) == 0);
  CHECK(app.gets_part(app.put("own.dwo", kCodeOwner, 0600)));
  CHECK(app.gets_part(app.put("public.dwo", 0, 0644)));
  CHECK(!app.gets_part(app.put("planted.dwo", kNeighbour, 0644)));
  CHECK(!app.gets_part(app.put("private.dwo", 0, 0640)));
  CHECK(!app.gets_part(app.put("closed/public.dwo", 0, 0644)));
  CHECK(!app.gets_part(app.put("text", kCodeOwner, 0644, "a password")));
  std::filesystem::create_symlink("own.dwo", top + "/to-own");
  std::filesystem::create_symlink("closed/public.dwo", top + "/to-closed");
  CHECK(app.gets_part(top + "/to-own"));
  CHECK(!app.gets_part(top + "/to-closed"));
  REQUIRE(mkfifo((top + "/fifo").c_str(), 0666) == 0);
  CHECK(!app.gets_part(top + "/fifo"));

  const os::Fd held(open((top + "/closed/public.dwo").c_str(), O_RDONLY | O_CLOEXEC));
  CHECK(!app.gets_part("/proc/self/fd/" + std::to_string(held.get())));
  FileAccess access({}, app.module);
  CHECK(access({FileRequest::Kind::real_path, "", top + "/to-own"}).real_path == top + "/own.dwo");
  CHECK(access({FileRequest::Kind::real_path, "", top + "/to-closed"}).real_path.empty());
  CHECK(!access({FileRequest::Kind::scratch}).file);
}

TEST_CASE("a third user's file, or one in a folder that is closed to the owner, is no debug file") {
  if (geteuid() != 0) return;
  const UserProgram app;
  std::ignore = app.put("planted.debug", kNeighbour, 0644);
  std::ignore = app.put("root.debug", 0, 0644);
  CHECK(!app.gets_debug_file("", "planted.debug"));
  CHECK(app.gets_debug_file("", "root.debug"));

  REQUIRE(chmod(app.folder.path().c_str(), 0700) == 0);
  const os::Fd code(open(app.module.path.c_str(), O_RDONLY | O_CLOEXEC));
  const os::Fd root(open("/", O_PATH | O_CLOEXEC));
  FileAccess running({}, code.get(), app.module.path, root.get());
  CHECK(running({FileRequest::Kind::debug_file, "", "root.debug"}).path.empty());
  std::ignore = app.put("own.debug", kCodeOwner, 0600);
  CHECK(running({FileRequest::Kind::debug_file, "", "own.debug"}).file);
}

TEST_CASE("a program that has changed hands since its worker was chosen is not handed over") {
  if (geteuid() != 0) return;
  UserProgram app;
  FileAccess of_user({}, app.module);
  CHECK(of_user.input().owner == kCodeOwner);
  CHECK(of_user({FileRequest::Kind::program}).file);
  std::filesystem::remove(app.module.path);
  FileAccess of_root({}, app.module);
  CHECK(of_root.input().owner == 0);
  app.module.path = app.put("app", kNeighbour, 0755);
  CHECK(!of_user({FileRequest::Kind::program}).file);
  CHECK(!of_root({FileRequest::Kind::program}).file);
}

TEST_CASE("a build ID or a debug link cannot lead out of the places that are searched") {
  if (geteuid() != 0) return;
  const UserProgram app;
  std::filesystem::create_directories(app.folder.path() + "/tree/.build-id/ab");
  std::ignore = app.put("tree/.build-id/ab/cd.debug", 0, 0600);
  std::ignore = app.put("own.debug", kCodeOwner, 0600);
  std::ignore = app.put("private.debug", kNeighbour, 0600);
  std::filesystem::create_symlink("own.debug", app.folder.path() + "/link.debug");
  CHECK(app.gets_debug_file("abcd", ""));
  CHECK(app.gets_debug_file("", "own.debug"));
  CHECK(!app.gets_debug_file("", "private.debug"));
  CHECK(!app.gets_debug_file("", "link.debug"));
  CHECK(!app.gets_debug_file("", "../private.debug"));
  CHECK(!app.gets_debug_file("..../private", ""));
  CHECK(!app.gets_part(app.folder.path() + "/tree/../private.debug"));
}

}  // namespace pmc::code
