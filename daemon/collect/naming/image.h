// SPDX-License-Identifier: GPL-2.0-or-later
// Code as it was loaded, and how its offsets become a window's frames.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "collect/tally.h"

namespace pmc {

namespace unwind {
class Table;
}
class LateNames;

/// How to find the callers of an image's code.
struct Unwinding {
  bool known = false;                          ///< If not, its file has not been read, or cannot be.
  std::shared_ptr<const unwind::Table> table;  ///< Null for frame pointers.
};

/// Adds modules and functions to a window, each once.
class FrameWriter {
 public:
  FrameWriter(Window& window, LateNames& late_names) : window_(window), late_names_(late_names) {}

  /// The module's index.
  std::uint32_t add(const Module& module);
  /// A frame at `offset` in `function`, whatever that says its module is.
  Frame frame(std::uint32_t module, Function function, std::uint64_t offset);
  /// The one frame for all code in a module of which nothing more is known.
  Frame unnamed(const Module& module, std::string name);
  /// Where to leave the functions whose names may yet come.
  LateNames& late_names() { return late_names_; }

 private:
  Window& window_;
  LateNames& late_names_;
  std::map<std::pair<std::string, std::string>, std::uint32_t> modules_;
  std::map<std::tuple<std::uint32_t, std::uint64_t, std::string>, std::uint32_t> functions_;
};

/// An image need not be machine code: its offsets mean whatever its name() takes them to mean.
/// The counting thread hands out images, and the writing thread calls them.
class Image : NonCopyable {
 public:
  virtual ~Image() = default;

  /// For the counting thread. With `wait`, it gives a file that is being read a moment to finish.
  virtual Unwinding unwinding(bool /*wait*/) { return {.known = true}; }
  /// Whether its names may be written long after it ran. They fit best while its window is still open.
  [[nodiscard]] virtual bool is_named_late() const { return false; }
  /// Starts the reading that name() depends on. name() follows, with the same offsets.
  virtual void prepare(std::span<const std::uint64_t> /*offsets*/) {}
  /// A frame for each of the sorted offsets, from what is known by now. It waits for no file.
  virtual std::vector<Frame> name(std::span<const std::uint64_t> offsets, FrameWriter& writer) = 0;
};

/// Code of which only its module is known. It has one function, which is called like the module.
class OpaqueImage : public Image {
 public:
  OpaqueImage(Module module, bool named) : module_(std::move(module)), named_(named) {}
  std::vector<Frame> name(std::span<const std::uint64_t> offsets, FrameWriter& writer) override {
    return {offsets.size(), writer.frame(writer.add(module_), {.name = module_.name, .named = named_}, 0)};
  }

 private:
  Module module_;
  bool named_;
};

}  // namespace pmc
