// SPDX-License-Identifier: GPL-2.0-or-later
// The live view: where the user is, what the keys do, and what is on the screen.
#pragma once

#include <optional>

#include "pmcctl/top/code_page.h"
#include "pmcctl/top/grid.h"
#include "pmcctl/top/screen.h"

namespace pmc::top {

class View {
 public:
  explicit View(present::ListingOptions options) : options_(std::move(options)) {}

  /// Where the samples come from, and what is wrong there, if anything.
  void set_origin(std::string origin, std::string problem);
  void show(Snapshot snapshot);
  [[nodiscard]] bool paused() const { return paused_; }

  /// Returns false for a key that ends the program.
  bool press(Key key);
  Screen draw(Size size);

 private:
  /// One step on the way from a module to its code.
  struct Level {
    By by = By::module;
    std::string name;  ///< Of the row that led here.
    std::string filter;
    std::optional<std::string> selected;  ///< A row's key. Without one, the cursor stays in its place.
    std::size_t cursor = 0;
    std::size_t top = 0;
  };

  void open_on_waits();
  void next_rows();
  void rebuild();
  bool command(char letter);
  void edit_filter(Key key);
  void move(std::ptrdiff_t rows);
  void sort_by_neighbour(std::ptrdiff_t step);
  void open_row();
  void leave();
  [[nodiscard]] std::optional<Within> within() const;

  [[nodiscard]] std::string title_line() const;
  [[nodiscard]] std::string place_line() const;
  [[nodiscard]] std::string foot_line(std::size_t width) const;
  [[nodiscard]] std::string remark() const;
  Screen body(Size size);

  present::ListingOptions options_;
  std::string origin_;
  std::string problem_;
  Snapshot snapshot_;
  Grid grid_;
  std::vector<Level> levels_{1};
  std::optional<CodePage> code_;  ///< If it is there, the last level is its.
  std::size_t sorted_ = 0;
  std::size_t page_ = 1;   ///< The rows that the last screen had room for.
  bool untouched_ = true;  ///< No key has been pressed.
  bool ascending_ = false;
  bool rates_ = false;
  bool paused_ = false;
  bool typing_ = false;
  bool helping_ = false;
};

}  // namespace pmc::top
