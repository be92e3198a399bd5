// SPDX-License-Identifier: GPL-2.0-or-later
// Tables and paragraphs for a terminal. Whatever text goes in comes out printable.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace pmc::present {

inline constexpr std::size_t kUsualWidth = 80;

/// Whether the byte is in the middle of a UTF-8 character.
inline bool continues_character(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80;
}

/// The columns that printable text takes up.
std::size_t width_of(std::string_view text);

/// Wraps `words`, and indents the lines after the first as far as `lead` reaches.
std::string paragraph(std::string_view lead, std::string_view words, std::size_t width);

class Table {
 public:
  enum class Kind : std::uint8_t {
    figure,    ///< To the right.
    word,      ///< To the left.
    name,      ///< To the left, and cut in the middle if the table is too wide.
    function,  ///< The same, but it loses its parameters and scopes first.
  };
  struct Column {
    std::string title;
    Kind kind = Kind::figure;
  };

  /// The titles are the first row.
  explicit Table(std::vector<Column> columns);

  /// One cell for each column.
  void add_row(const std::vector<std::string>& cells);
  /// If the names would be cut past reading, the last column gets a line of its own in each row.
  [[nodiscard]] std::string render(std::size_t width) const;
  void render_to(std::string& out, std::size_t width) const;

 private:
  /// For the first `count` columns.
  [[nodiscard]] std::vector<std::size_t> widths_within(std::size_t width, std::size_t count) const;

  std::vector<Column> columns_;
  std::vector<std::size_t> widest_;  ///< By column.
  std::size_t rows_ = 0;
  std::string cells_;  ///< Row after row, each cell ended by a newline, which printable text never holds.
};

}  // namespace pmc::present
