// SPDX-License-Identifier: GPL-2.0-or-later
// What the symbolizer is asked about runtimes.
#pragma once

#include "code/runtimes/runtime.h"
#include "code/worker/protocol.h"

namespace pmc::runtimes {
PMC_MESSAGE(Recognition, kind, problem, mapped_address, evaluator, facts)
PMC_MESSAGE(Attachment, layout, problem, note, facts, epoch)
PMC_MESSAGE(SourceFunction, name, file, first_line, last_line, interpreted, qualified)
PMC_MESSAGE(Answer, tag, same, scopes, origin, lines, rule, extent)
PMC_MESSAGE(Answers, functions, answers, epoch, ended)
}  // namespace pmc::runtimes

namespace pmc::code {

template <>
inline constexpr bool kPlainBytes<runtimes::Span> = true;
template <>
inline constexpr bool kPlainBytes<runtimes::Question> = true;
template <>
inline constexpr bool kPlainBytes<runtimes::Scope> = true;
template <>
inline constexpr bool kPlainBytes<runtimes::LineRow> = true;
template <>
inline constexpr bool kPlainBytes<runtimes::StepRule> = true;

struct RecogniseRequest {
  static constexpr std::string_view kName = "recognise runtime";
  static constexpr Limits kLimits{.queue = Queue::runtime, .reply = 4096};
  using Reply = runtimes::Recognition;

  Descriptor file;
  std::uint64_t mapped_offset = 0;

  [[nodiscard]] static bool accepts(const Reply& found);
};
PMC_MESSAGE(RecogniseRequest, file, mapped_offset)

struct AttachRequest {
  static constexpr std::string_view kName = "attach to runtime";
  static constexpr Limits kLimits{.queue = Queue::runtime, .reply = 4096};
  using Reply = runtimes::Attachment;

  Descriptor memory;
  runtimes::Recognition file;
  std::uint64_t bias = 0;

  [[nodiscard]] bool accepts(const Reply& found) const;
};
PMC_MESSAGE(AttachRequest, memory, file, bias)

struct RuntimeNamesRequest {
  static constexpr std::string_view kName = "name runtime's code";
  static constexpr Limits kLimits{.queue = Queue::runtime, .reply = 2 * kMebibyte};
  static constexpr std::size_t kMostQuestions = 4096;
  using Reply = runtimes::Answers;

  Descriptor memory;
  std::string layout;
  std::string facts;
  std::vector<runtimes::Question> questions;

  [[nodiscard]] bool accepts(const Reply& found) const;
};
PMC_MESSAGE(RuntimeNamesRequest, memory, layout, facts, questions)

}  // namespace pmc::code
