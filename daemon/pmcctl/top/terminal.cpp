// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcctl/top/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <clocale>
#include <cstdlib>
#include <cwchar>
#include <map>

#include "base/model/error.h"
#include "present/text/layout.h"

#define NCURSES_NOMACROS
#include <curses.h>

namespace pmc::top {
namespace {

constexpr int kEscapeMilliseconds = 50;
constexpr int kEscape = 27;
constexpr int kDelete = 127;

Error unfit_terminal() {
  const char* type = secure_getenv("TERM");
  return {"top cannot draw on a terminal of type '" + std::string(type == nullptr ? "" : type) + "'",
          "set TERM, or use pmcctl report --since 10s"};
}

/// Exactly `width` columns, with ? for what the locale cannot show.
std::string in_columns(std::string_view text, std::size_t width) {
  std::string shown;
  std::size_t used = 0;
  while (!text.empty()) {
    std::mbstate_t state{};
    wchar_t character = 0;
    const std::size_t length = std::mbrtowc(&character, text.data(), text.size(), &state);
    const bool known = length > 0 && length <= text.size() && wcwidth(character) >= 0;
    const std::size_t columns = known ? static_cast<std::size_t>(wcwidth(character)) : 1;
    if (used + columns > width) break;
    used += columns;
    shown += known ? text.substr(0, length) : "?";
    text.remove_prefix(known ? length : 1);
    while (!known && !text.empty() && present::continues_character(text.front())) text.remove_prefix(1);
  }
  return shown.append(width - used, ' ');
}

}  // namespace

void prepare_terminal() {
  std::setlocale(LC_CTYPE, "");
  if (isatty(STDIN_FILENO) == 0 || isatty(STDOUT_FILENO) == 0) {
    throw UsageError("top needs a terminal", "in a script, use pmcctl report --since 10s");
  }
}

Terminal::Terminal() {
  if (newterm(nullptr, stdout, stdin) == nullptr) throw unfit_terminal();
  if (tigetstr("cup") == nullptr) {
    endwin();
    throw unfit_terminal();
  }
  cbreak();
  noecho();
  keypad(stdscr, true);
  nodelay(stdscr, true);
  set_escdelay(kEscapeMilliseconds);
  curs_set(0);
}

Terminal::~Terminal() {
  endwin();
}

Size Terminal::size() {
  winsize now{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &now) == 0 && now.ws_row > 0 && now.ws_col > 0 &&
      is_term_resized(now.ws_row, now.ws_col)) {
    resizeterm(now.ws_row, now.ws_col);
    clearok(curscr, true);
  }
  return {static_cast<std::size_t>(COLS), static_cast<std::size_t>(LINES)};
}

void Terminal::draw(const Screen& screen) {
  werase(stdscr);
  for (std::size_t row = 0; row < screen.size(); ++row) {
    const Style style = screen[row].style;
    wattrset(stdscr, style == Style::inverse ? A_REVERSE : style == Style::strong ? A_BOLD : A_NORMAL);
    mvwaddstr(stdscr, static_cast<int>(row), 0,
              in_columns(screen[row].text, static_cast<std::size_t>(COLS)).c_str());
  }
  wrefresh(stdscr);
}

std::optional<Key> Terminal::next_key() {
  using enum Key::Kind;
  static const std::map<int, Key::Kind> kKinds{{KEY_UP, up},
                                               {KEY_DOWN, down},
                                               {KEY_LEFT, left},
                                               {KEY_RIGHT, right},
                                               {KEY_PPAGE, page_up},
                                               {KEY_NPAGE, page_down},
                                               {KEY_HOME, home},
                                               {KEY_END, end},
                                               {KEY_ENTER, enter},
                                               {'\n', enter},
                                               {'\r', enter},
                                               {kEscape, escape},
                                               {'\t', tab},
                                               {KEY_BACKSPACE, Key::Kind::erase},
                                               {kDelete, Key::Kind::erase},
                                               {'\b', Key::Kind::erase}};
  for (int code = wgetch(stdscr); code != ERR; code = wgetch(stdscr)) {
    if (const auto kind = kKinds.find(code); kind != kKinds.end()) return Key{kind->second};
    if (code >= ' ' && code < KEY_CODE_YES) return Key{byte, static_cast<char>(code)};
    if (code == '\f') clearok(curscr, true);
  }
  return std::nullopt;
}

}  // namespace pmc::top
