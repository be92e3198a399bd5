// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/query_requests.h"

#include <algorithm>

namespace pmc::code {
namespace {

/// A NUL would make a path name another file than it shows.
bool is_reply_text(const std::string& text) {
  return text.size() <= kLongestReplyText && text.find('\0') == std::string::npos;
}

bool is_source_line(const lines::Line& line) {
  return is_reply_text(line.file) && is_reply_text(line.short_file);
}

bool is_source_location(const lines::SourceLocation& location) {
  constexpr std::size_t kMostInlined = 256;
  return is_source_line(location.line) && location.inlined.size() <= kMostInlined &&
         std::ranges::all_of(location.inlined, [](const lines::Inlined& call) {
           return is_reply_text(call.function) && is_source_line(call.called_at);
         });
}

}  // namespace

bool OpenLinesRequest::accepts(const Reply& opened) {
  return opened.id == 0 && is_reply_text(opened.problem);
}

bool LocateRequest::accepts(const Reply& locations) const {
  return locations.size() == offsets.size() && std::ranges::all_of(locations, is_source_location);
}

bool SourceFactsRequest::accepts(const Reply& facts) {
  constexpr std::size_t kMd5Size = 16;
  return (facts.md5.empty() || facts.md5.size() == kMd5Size) && !facts.code.contains(0) &&
         std::ranges::all_of(facts.namesakes, is_reply_text) &&
         std::ranges::all_of(facts.declarations, [](const lines::Declaration& declaration) {
           return declaration.line > 0 && !declaration.name.empty() && is_reply_text(declaration.name);
         });
}

bool MachineCodeRequest::accepts(const Reply& code) const {
  if (!code.problem.empty()) return code.bytes.empty() && is_reply_text(code.problem);
  return code.bytes.size() >= size && code.bytes.size() - size <= extra;
}

bool DisassembleRequest::accepts(const Reply& instructions) const {
  std::size_t at = 0;
  for (const DecodedInstruction& instruction : instructions) {
    const auto next = std::ranges::upper_bound(starts, at);
    const std::size_t end = std::min<std::size_t>(next == starts.end() ? SIZE_MAX : *next, code.bytes.size());
    if (instruction.size == 0 || instruction.size > end - at || !is_reply_text(instruction.text))
      return false;
    at += instruction.size;
  }
  return at == code.bytes.size();
}

}  // namespace pmc::code
