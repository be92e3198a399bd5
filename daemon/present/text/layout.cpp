// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/text/layout.h"

#include <algorithm>
#include <clocale>
#include <cwchar>
#include <numeric>

#include "base/text/escape.h"
#include "base/text/fields.h"
#include "base/text/shorten.h"

namespace pmc::present {
namespace {

constexpr std::string_view kGutter = "  ";
constexpr std::string_view kCutMark = "..";
constexpr std::string_view kHang = "          ";
constexpr std::size_t kNarrowestName = 10;
constexpr std::size_t kNarrowestFunction = 24;

/// The C library knows the wide and the combining characters, but only in a UTF-8 locale.
std::size_t width_beyond_ascii(std::string_view text) {
  static const locale_t kUtf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  if (kUtf8 == nullptr) return text.size() - std::ranges::count_if(text, continues_character);
  const locale_t before = uselocale(kUtf8);
  std::size_t width = 0;
  for (std::mbstate_t state{}; !text.empty();) {
    wchar_t character = 0;
    const std::size_t length = std::mbrtowc(&character, text.data(), text.size(), &state);
    width += static_cast<std::size_t>(std::abs(wcwidth(character)));
    text.remove_prefix(std::clamp<std::size_t>(length, 1, text.size()));
  }
  uselocale(before);
  return width;
}

bool is_plain(std::string_view text) {
  return std::ranges::all_of(text, [](char byte) { return byte >= ' ' && byte <= '~'; });
}

/// Names differ at both ends: "libfoo.so.2", "ns::Class::method".
std::string cut_in_the_middle(std::string_view text, std::size_t width) {
  if (width_of(text) <= width) return std::string(text);
  const std::size_t room = width - kCutMark.size();
  std::size_t head = room / 2;
  std::size_t tail = text.size() - (room - head);
  while (head > 0 && continues_character(text[head])) --head;
  while (tail < text.size() && continues_character(text[tail])) ++tail;
  return std::string(text.substr(0, head)).append(kCutMark).append(text.substr(tail));
}

std::string fitted(const Table::Column& column, std::string_view cell, std::size_t width) {
  if (column.kind != Table::Kind::function) return cut_in_the_middle(cell, width);
  return cut_in_the_middle(text::shorten(cell, width), width);
}

void add_cell(std::string& out, const Table::Column& column, std::string_view cell, std::size_t width) {
  std::string cut;
  std::size_t used = width_of(cell);
  if (used > width) used = width_of(cell = cut = fitted(column, cell, width));
  const std::size_t padding = width - used;
  const bool to_the_right = column.kind == Table::Kind::figure;
  out.append(kGutter)
      .append(to_the_right ? padding : 0, ' ')
      .append(cell)
      .append(to_the_right ? 0 : padding, ' ');
}

}  // namespace

std::size_t width_of(std::string_view text) {
  const bool ascii =
      std::ranges::all_of(text, [](char byte) { return static_cast<unsigned char>(byte) < 0x80; });
  return ascii ? text.size() : width_beyond_ascii(text);
}

std::string paragraph(std::string_view lead, std::string_view words, std::size_t width) {
  const std::string safe = text::printable(words);
  std::string out = text::printable(lead);
  const std::size_t indent = width_of(out);
  std::size_t column = indent;
  for (std::string_view rest = safe; !rest.empty();) {
    const std::string_view word = text::take_until(rest, ' ');
    if (column > indent && column + 1 + width_of(word) > width) {
      out.append("\n").append(indent, ' ');
      column = indent;
    } else if (column > indent) {
      out += ' ';
      ++column;
    }
    out += word;
    column += width_of(word);
  }
  return out + '\n';
}

Table::Table(std::vector<Column> columns) : columns_(std::move(columns)), widest_(columns_.size()) {
  std::vector<std::string> titles;
  for (const Column& column : columns_) titles.push_back(column.title);
  add_row(titles);
}

void Table::add_row(const std::vector<std::string>& cells) {
  for (std::size_t index = 0; index < columns_.size(); ++index) {
    const std::string& cell = cells.at(index);
    const std::size_t start = cells_.size();
    const bool plain = is_plain(cell);
    cells_.append(plain ? std::string_view(cell) : std::string_view(text::printable(cell)));
    widest_[index] =
        std::max(widest_[index], plain ? cell.size() : width_of(std::string_view(cells_).substr(start)));
    cells_ += '\n';
  }
  ++rows_;
}

std::vector<std::size_t> Table::widths_within(std::size_t width, std::size_t count) const {
  std::vector<std::size_t> widths = widest_;
  widths.resize(count);
  // The widest name gives way. A function's says the most, so it may be twice as wide as another.
  const auto claim = [&](std::size_t index) -> std::size_t {
    const Kind kind = columns_[index].kind;
    if ((kind != Kind::name && kind != Kind::function) || widths[index] <= kNarrowestName) return 0;
    return widths[index] * (kind == Kind::function ? 1 : 2);
  };
  for (std::size_t used = std::accumulate(widths.begin(), widths.end(), kGutter.size() * widths.size());
       used > width; --used) {
    std::size_t widest = 0;
    for (std::size_t index = 1; index < widths.size(); ++index)
      widest = claim(index) > claim(widest) ? index : widest;
    if (claim(widest) == 0) break;
    --widths[widest];
  }
  return widths;
}

std::string Table::render(std::size_t width) const {
  std::string out;
  render_to(out, width);
  return out;
}

void Table::render_to(std::string& out, std::size_t width) const {
  std::vector<std::size_t> widths = widths_within(width, columns_.size());
  const bool cramped = columns_.back().kind == Kind::function && widths.back() < kNarrowestFunction &&
                       widths.back() < widest_.back();
  if (cramped) widths = widths_within(width, columns_.size() - 1);

  // What follows a long table fits too, which saves a copy of it.
  out.reserve(out.size() +
              2 * rows_ * std::accumulate(widths.begin(), widths.end(), kGutter.size() * widths.size()));
  for (std::string_view rest = cells_; !rest.empty();) {
    for (std::size_t index = 0; index < widths.size(); ++index)
      add_cell(out, columns_[index], text::take_until(rest, '\n'), widths[index]);
    out.erase(out.find_last_not_of(' ') + 1);
    out += '\n';
    if (cramped)
      out.append(kHang).append(fitted(columns_.back(), text::take_until(rest, '\n'), width - kHang.size())) +=
          '\n';
  }
}

}  // namespace pmc::present
