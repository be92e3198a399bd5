// SPDX-License-Identifier: GPL-2.0-or-later
// Lines and machine code of stored modules: the part of the Symbolizer that only queries use.
#pragma once

#include <map>

#include "code/symbolizer.h"
#include "code/worker/client.h"

namespace pmc::code {

/// Its members are the Symbolizer's of the same names.
class StoredModules : NonCopyable {
 public:
  StoredModules(WorkerClient& workers, std::vector<std::string> debug_dirs)
      : workers_(workers), debug_dirs_(std::move(debug_dirs)) {}

  OpenedLines open_lines(TableId id, const Module& module);
  [[nodiscard]] const std::string& lines_problem(TableId id) const { return opened_.at(id).problem; }
  std::vector<lines::SourceLocation> locate(TableId id, std::span<const std::uint64_t> offsets);
  lines::SourceFacts source_facts(TableId id, std::uint64_t offset, const std::string& path);
  MachineCode machine_code(const Module& module, std::uint64_t start, std::uint64_t size,
                           std::uint64_t extra);
  std::vector<DecodedInstruction> disassemble(const MachineCode& code, std::vector<std::uint64_t> starts,
                                              Syntax syntax);

 private:
  struct Opened {
    Module module;
    CallOptions options;
    int retries = 0;
    std::string problem;  ///< Once there is one, nothing more is asked.
  };

  [[nodiscard]] Opened prepare(const Module& module);
  template <typename Request>
  std::optional<typename Request::Reply> ask(Opened& opened, const Request& request);

  WorkerClient& workers_;
  const std::vector<std::string> debug_dirs_;
  std::map<TableId, Opened> opened_;
  std::shared_ptr<std::uint64_t> memory_files_left_;  ///< For all the open modules together.
  uid_t code_owner_ = 0;                              ///< Of what machine_code() gave last.
};

}  // namespace pmc::code
