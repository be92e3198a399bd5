// SPDX-License-Identifier: GPL-2.0-or-later
// A program under ptrace, whose stack both we and libdw can unwind whenever it is stopped.
#pragma once

#include <elfutils/libdwfl.h>
#include <sys/types.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "code/unwind/walk.h"

struct Unwound {
  std::vector<uint64_t> frames;
  pmcs_stack_end end = PMCS_END_WHOLE;
  size_t short_steps = 0;
};

class Tracee {
 public:
  /// Leaves it stopped at its very first instruction.
  explicit Tracee(const std::vector<std::string>& command);
  Tracee(const Tracee&) = delete;
  Tracee& operator=(const Tracee&) = delete;
  ~Tracee();

  /// Each returns the signal that stopped it next, or 0 if it has ended.
  int step();
  int run();
  int run_for(unsigned microseconds);

  /// To be called when it may have mapped something.
  void read_mappings();

  /// Also requires that plain steps and cached short ones agree.
  Unwound unwind();
  /// Empty where libdw has to guess for lack of frame information, or gives up before the outermost frame.
  std::vector<uint64_t> unwind_with_libdw();
  /// The symbol if it is in one of our workloads, else the base name of its file.
  std::string name_of(uint64_t address);

 private:
  struct Mapping {
    uint64_t start, end, offset;
    const pmc::unwind::Table* table;
  };

  int wait();
  /// Nothing if there is no frame information for the address.
  std::optional<bool> has_caller(uint64_t address);

  pid_t pid_ = 0;
  int pending_signal_ = 0;
  bool attached_ = false;
  std::string maps_;
  std::vector<Mapping> mappings_;
  uint64_t serial_ = 0;  ///< Of the mappings, for the cache of rules.
  /// Compiling is slow under the sanitizers, and a program may have to be run many times.
  static inline std::map<std::string, std::optional<pmc::unwind::Table>> tables_;
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> dwfl_;
};
