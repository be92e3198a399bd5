// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/scratch.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "base/model/error.h"
#include "base/os/clock.h"
#include "base/os/file.h"

namespace pmc::store {
namespace {

constexpr std::uint64_t kScratchBytes = 128U << 20U;

/// systemd clears its runtime folder away even if we are killed.
std::string make_scratch_folder() {
  const std::initializer_list<const char*> places{secure_getenv("RUNTIME_DIRECTORY"), "/dev/shm",
                                                  secure_getenv("TMPDIR"), "/tmp"};
  for (const char* place : places) {
    if (place == nullptr || *place != '/') continue;
    std::string path = std::string(place) + "/pmcsample-XXXXXX";
    if (mkdtemp(path.data()) != nullptr) return path;
  }
  throw Error("cannot make a scratch folder: " + os::error_text(errno), "set TMPDIR to a writable folder");
}

}  // namespace

Scratch::Scratch(Nanos keep) : dir_(make_scratch_folder()) {
  try {
    writer_.emplace(dir_, Limits{keep, kScratchBytes, keep, keep, false});
  } catch (const Error&) {
    remove();
    throw;
  }
}

Scratch::~Scratch() {
  writer_.reset();
  remove();
}

void Scratch::remove() {
  std::error_code ignored;
  std::filesystem::remove_all(dir_, ignored);
}

void Scratch::append(const Run& run, const Window& window) {
  if (run_started_ != run.started) {
    if (run_started_) writer_->end_run();
    run_started_ = run.started;
    Run part = run;
    part.started = window.from;
    writer_->begin_run(part);
  }
  if (!writer_->append(window)) throw Error(writer_->health().problem);
  writer_->maintain(os::monotonic_now());
}

}  // namespace pmc::store
