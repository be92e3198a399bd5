// SPDX-License-Identifier: GPL-2.0-or-later
// The names and lines of code objects, from a running process.
#include <algorithm>
#include <filesystem>

#include "base/text/name_length.h"
#include "code/runtimes/cpython/cpython.h"
// It needs the reader above.
#include <pmcsample/cpython_step.h>

namespace pmc::runtimes::cpython {
namespace {

constexpr std::uint64_t kLongestLineTable = 1U << 20U;
constexpr std::size_t kMostLineRows = 32768;

/// Python keeps the bytes of a path that are no text as lone surrogates.
std::string utf8_of(char32_t character) {
  constexpr char32_t kEscapedBytes = 0xDC80;
  constexpr char32_t kReplacement = 0xFFFD;
  if (character < 0x80 || character - kEscapedBytes < 0x80) return {static_cast<char>(character)};
  const bool is_valid = character <= 0x10FFFF && (character < 0xD800 || character > 0xDFFF);
  return std::filesystem::path(std::u32string(1, is_valid ? character : kReplacement)).string();
}

class CodeObjects final : public CodeReader {
 public:
  CodeObjects(const pmcs_cpython_layout& layout, unsigned minor, Memory& memory)
      : layout_(layout), minor_(minor), memory_(memory) {}

  // A module's code is freed as soon as it has run, but its strings live on. With a tag, they name it alone.
  std::uint32_t tag_of(const pmcs_runtime_frame& frame) override {
    if (frame.tag == 0 && !is_still_there(frame)) return 0;
    return pmcs_tag_of(pmcs_cpython_hash(&memory_, &layout_, frame.name),
                       pmcs_cpython_hash(&memory_, &layout_, frame.file));
  }

  std::optional<Answer> describe(const pmcs_runtime_frame& frame, const AddFunction& add) override {
    const std::optional<std::string> name = text_at(frame.name);
    const std::optional<std::string> file = text_at(frame.file);
    if (!name || !file) return std::nullopt;
    Answer answer;
    if (*name == "__init__" && *file == *name)
      return answer;  // The interpreter's own frame around a constructor.
    answer.lines = lines_of(frame);
    std::uint32_t last_line = frame.first_line;
    for (const LineRow& row : answer.lines) last_line = std::max(last_line, row.line);
    answer.scopes = {
        {add({*name, *file, frame.first_line, last_line, true, minor_ >= 11}), frame.first_line}};
    return answer;
  }

 private:
  bool is_still_there(const pmcs_runtime_frame& frame) {
    pmcs_runtime_frame now{.code = frame.code};
    return pmcs_cpython_read_code(&memory_, &layout_, &code_, &now) && now.name == frame.name &&
           now.file == frame.file && now.first_line == frame.first_line && now.variant == frame.variant;
  }

  std::optional<std::string> text_at(std::uint64_t string) {
    pmcs_cpython_text text{};
    if (!pmcs_cpython_find_text(&memory_, &layout_, string, &text) || text.width > sizeof(char32_t))
      return std::nullopt;
    std::string found;
    for (std::uint64_t index = 0; index < std::min<std::uint64_t>(text.length, text::kMaxNameLength + 1);
         ++index) {
      char32_t character = 0;
      if (!memory_.read(text.start + index * text.width, &character, text.width)) return std::nullopt;
      found += utf8_of(character);
    }
    return text::cut_name(found);
  }

  /// None if the table may have been freed.
  std::vector<LineRow> lines_of(const pmcs_runtime_frame& frame) {
    if (!is_still_there(frame)) return {};
    const std::uint64_t table = pmcs_field(&code_, layout_.code_line_table);
    // A bytes object has its type, its size, a hash and its contents.
    const std::uint64_t size_at = table + layout_.code_type_pointer + 8;
    const std::uint64_t size = memory_.get(size_at);
    const std::optional<std::string> bytes =
        size <= kLongestLineTable ? memory_.bytes(size_at + 16, size) : std::nullopt;
    if (!bytes) return {};
    LineTable lines = decode_lines(*bytes, frame.first_line, minor_);
    // Freeing an object puts a pointer, or 0, in the place of its count of references.
    const bool is_own = minor_ >= 11 ? lines.bytes == 2 * pmcs_field(&code_, layout_.code_size)
                                     : pmcs_field(&code_, 0) - 1 < INT32_MAX;
    return is_own && lines.rows.size() <= kMostLineRows ? std::move(lines.rows) : std::vector<LineRow>();
  }

  const pmcs_cpython_layout layout_;
  const unsigned minor_;
  Memory& memory_;
  pmcs_object code_{};
};

}  // namespace

std::unique_ptr<CodeReader> make_reader(const pmcs_cpython_layout& layout, const Facts& facts,
                                        Memory& memory) {
  return std::make_unique<CodeObjects>(layout, facts.minor, memory);
}

}  // namespace pmc::runtimes::cpython
