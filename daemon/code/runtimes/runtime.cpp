// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/runtimes/runtime.h"

#include <algorithm>
#include <map>

#include "code/runtimes/cpython/cpython.h"
#include "code/runtimes/hotspot/hotspot.h"

namespace pmc::runtimes {

std::span<const Runtime* const> all_runtimes() {
  static const std::array runtimes{&cpython::runtime(), &hotspot::runtime()};
  return runtimes;
}

const Runtime* runtime_of_kind(std::uint32_t kind) {
  for (const Runtime* runtime : all_runtimes()) {
    if (runtime->traits().kind == kind) return runtime;
  }
  return nullptr;
}

const Runtime* runtime_likely_in(std::string_view path) {
  for (const Runtime* runtime : all_runtimes()) {
    if (runtime->is_its_file(path.substr(path.rfind('/') + 1))) return runtime;
  }
  return nullptr;
}

bool is_plumbing(const Module& module, std::string_view function) {
  return std::ranges::any_of(all_runtimes(),
                             [&](const Runtime* runtime) { return runtime->is_plumbing(module, function); });
}

Answers answer(CodeReader& reader, Memory& memory, std::span<const Question> questions) {
  constexpr std::size_t kEnoughBytes = 512U << 10U;
  Answers all;
  std::size_t bytes = 0;
  std::map<SourceFunction, std::uint32_t> known;
  const AddFunction add = [&](SourceFunction function) {
    const auto [entry, added] = known.try_emplace(function, all.functions.size());
    if (added) {
      bytes += sizeof function + function.name.size() + function.file.size();
      all.functions.push_back(std::move(function));
    }
    return entry->second;
  };
  for (const auto& [frame, known_tag] : questions) {
    if (bytes > kEnoughBytes) break;
    Answer& found = all.answers.emplace_back();
    const std::uint32_t tag = reader.tag_of(frame);
    if (tag == 0 || (frame.tag != 0 && tag != frame.tag)) continue;
    found.same = tag == known_tag;
    std::optional<Answer> described = found.same ? std::nullopt : reader.describe(frame, add);
    if (described) found = std::move(*described);
    if (described || found.same) found.tag = tag;
    bytes += found.scopes.size() * sizeof(Scope) + found.lines.size() * sizeof(LineRow);
  }
  // The process has run on meanwhile, so what was read holds only if the code is still the same.
  memory.refresh();
  for (std::size_t index = 0; index < all.answers.size(); ++index) {
    Answer& found = all.answers[index];
    if (found.tag != 0 && !found.same && reader.tag_of(questions[index].frame) != found.tag) found = {};
  }
  all.epoch = reader.epoch();
  return all;
}

}  // namespace pmc::runtimes
