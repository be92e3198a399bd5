// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/runtimes/requests.h"

#include <algorithm>

#include "base/text/name_length.h"

namespace pmc::code {
namespace {

constexpr std::size_t kLongestRuntimeNote = 512;
constexpr std::size_t kMostEvaluatorParts = 16;
constexpr std::size_t kMostScopes = 256;

}  // namespace

bool RecogniseRequest::accepts(const Reply& found) {
  return (found.kind == PMCS_RUNTIME_NONE || runtimes::runtime_of_kind(found.kind) != nullptr) &&
         found.problem.size() <= kLongestRuntimeNote && found.evaluator.size() <= kMostEvaluatorParts;
}

bool AttachRequest::accepts(const Reply& found) const {
  const auto layout = runtimes::unpack<pmcs_runtime>(found.layout);
  return found.problem.size() <= kLongestRuntimeNote && found.note.size() <= kLongestRuntimeNote &&
         (found.layout.empty() ||
          (found.layout.size() == sizeof layout && layout.kind == file.kind && layout.reserved == 0));
}

bool RuntimeNamesRequest::accepts(const Reply& found) const {
  const auto is_sound_function = [](const runtimes::SourceFunction& function) {
    return function.first_line <= function.last_line && function.name.size() <= text::kMaxNameLength &&
           function.file.size() <= text::kMaxNameLength;
  };
  const auto is_known = [&](const runtimes::Scope& scope) { return scope.function < found.functions.size(); };
  const auto is_sound_answer = [&](const runtimes::Answer& answer) {
    return answer.scopes.size() <= kMostScopes && std::ranges::all_of(answer.scopes, is_known) &&
           std::ranges::is_sorted(answer.lines, {}, &runtimes::LineRow::position) &&
           answer.extent.start <= answer.extent.end;
  };
  return found.answers.size() <= questions.size() && (found.ended || !found.answers.empty()) &&
         std::ranges::all_of(found.functions, is_sound_function) &&
         std::ranges::all_of(found.answers, is_sound_answer);
}

}  // namespace pmc::code
