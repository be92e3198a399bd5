// SPDX-License-Identifier: GPL-2.0-or-later
// Code as it was loaded, and how its offsets become a window's frames.
#pragma once

#include <pmcsample/unwind_table.h>

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "base/os/clock.h"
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
  bool has_own_rules = false;                  ///< Without a table, Image::rule_at() may tell better.
  bool settled = false;  ///< It is known, and the image is a file's that no other will replace.
  struct Coming {
    std::uint32_t user = 0;  ///< Who asked for the file.
    Nanos since = 0;         ///< Since when that user's files have kept the readers busy.
  };
  std::optional<Coming> coming;  ///< It is not known, but the file is being read or waits for its turn.
};

/// How long the writing thread may wait for names.
struct NameWait {
  Nanos deadline = INT64_MAX;
  bool last = false;                ///< Sampling has ended, so reading need not be paced.
  std::function<bool()> cut_short;  ///< If it is given, it may end the wait sooner.
  bool allows_late_names = false;   ///< If not, names that are slow to demangle are waited for too.

  [[nodiscard]] bool is_over() const { return os::monotonic_now() >= deadline || (cut_short && cut_short()); }
};

/// Adds modules and functions to a window, each once.
class FrameWriter {
 public:
  /// A module may take as many bytes of names as are left of the first, and in any case the second. Its
  /// further functions are stored as bare offsets.
  static constexpr std::size_t kNameBytes = 8U << 20U;
  static constexpr std::size_t kAssuredNameBytes = 16U << 10U;

  FrameWriter(Window& window, LateNames& late_names) : window_(window), late_names_(late_names) {}

  /// The module's index.
  std::uint32_t add(const Module& module);
  /// A frame at `offset` in `function`, whatever that says its module is.
  Frame frame(std::uint32_t module, const Function& function, std::uint64_t offset);
  /// The one frame for all code in a module of which nothing more is known.
  Frame unnamed(const Module& module, std::string name);
  [[nodiscard]] const Function& function_of(const Frame& frame) const {
    return window_.functions[frame.function];
  }
  /// Where to leave the functions whose names may yet come.
  LateNames& late_names() { return late_names_; }

 private:
  bool admit_name(std::uint32_t module, std::size_t bytes);

  Window& window_;
  LateNames& late_names_;
  std::map<std::tuple<std::string, std::string, bool>, std::uint32_t, std::less<>> modules_;
  /// By module, start and the hash of the name.
  std::map<std::tuple<std::uint32_t, std::uint64_t, std::size_t>, std::uint32_t> functions_;
  std::map<std::uint32_t, std::size_t> name_bytes_by_module_;
  std::size_t name_bytes_ = 0;
};

/// An image need not be machine code: its offsets mean whatever its name() takes them to mean.
/// The counting thread hands out images, and the writing thread calls them.
class Image : NonCopyable {
 public:
  virtual ~Image() = default;

  /// For the counting thread. It waits for no file.
  virtual Unwinding unwinding() { return {.known = true}; }
  virtual std::optional<pmcs_unwind_rule> rule_at(std::uint64_t /*offset*/) { return std::nullopt; }
  /// Of its file, if it has one.
  [[nodiscard]] virtual std::string_view path() const { return {}; }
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
