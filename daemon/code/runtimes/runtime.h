// SPDX-License-Identifier: GPL-2.0-or-later
// What pmcsample knows of one language runtime. Each has a folder here, and a row in all_runtimes().
#pragma once

#include <pmcsample/runtimes.h>

#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "base/model/frame.h"
#include "code/runtimes/memory.h"

namespace pmc::runtimes {

/// An ELF file, by its link-time addresses.
class Program {
 public:
  /// Among those that it exports.
  virtual std::optional<Span> symbol(std::string_view name) = 0;
  /// Whether the dynamic linker is given that string, such as a library's name.
  virtual bool links_to(std::string_view name) = 0;
  /// Empty if they are not in the file.
  virtual std::string bytes(std::uint64_t address, std::size_t count) = 0;
  /// The function, and the parts that the compiler has moved out of it.
  virtual std::vector<Span> parts_of(Span function) = 0;

 protected:
  ~Program() = default;
};

/// What a runtime's file tells of it.
struct Recognition {
  std::uint32_t kind = PMCS_RUNTIME_NONE;
  std::string problem;               ///< "cause; remedy", if its frames cannot be walked.
  std::uint64_t mapped_address = 0;  ///< The link-time address of the mapping that was asked about.
  std::vector<Span> evaluator;       ///< The native code that interprets, if frames lie elsewhere.
  std::string facts;                 ///< The runtime's own.
};

/// What one process tells of its runtime.
struct Attachment {
  /// A struct pmcs_runtime. If it is empty and there is no problem, the runtime is still starting.
  std::string layout;
  std::string problem;
  std::string note;  ///< What a reader of its frames must know.
  std::string facts;
  std::uint64_t epoch = 0;  ///< As in Answers.
};

/// What a frame's code is. Without a tag in the frame, that is whatever lies there by now.
struct Question {
  pmcs_runtime_frame frame{};
  std::uint64_t known_tag = 0;  ///< If that still holds, the answer is `same`.
};

/// A function of the language, or a stub if it is not `interpreted`.
struct SourceFunction {
  std::string name;
  std::string file;
  std::uint32_t first_line = 0;
  std::uint32_t last_line = 0;
  bool interpreted = true;
  bool qualified = true;  ///< Its runtime puts the class in a name.
  auto operator<=>(const SourceFunction&) const = default;
};

struct Scope {
  std::uint32_t function = 0;  ///< An index into the answers' functions.
  std::uint32_t line = 0;
};

/// It holds from its position up to the next row's.
struct LineRow {
  std::uint32_t position = 0;
  std::uint32_t line = 0;
  bool operator==(const LineRow&) const = default;
};

/// How to step from generated code to its caller. Its meaning is the runtime's own.
struct StepRule {
  std::uint64_t first = 0;
  std::uint64_t second = 0;
};

struct Answer {
  std::uint32_t tag = 0;  ///< 0 if the code is gone.
  bool same = false;
  std::vector<Scope> scopes;   ///< Innermost first: several if calls were inlined, and none for glue.
  std::uint32_t origin = 0;    ///< What a frame's position counts from.
  std::vector<LineRow> lines;  ///< If there are any, they give the line of the one scope.
  StepRule rule;
  Span extent;  ///< Of generated code.
};

struct Answers {
  std::vector<SourceFunction> functions;
  std::vector<Answer> answers;  ///< To the first questions, as many as a reply holds.
  std::uint64_t epoch = 0;      ///< It changes before the memory of any function is given to another.
  bool ended = false;           ///< The process has, and there are no answers.
};

/// Gives a function its index among the answers'.
using AddFunction = std::function<std::uint32_t(SourceFunction)>;

/// Reads one request's answers.
class CodeReader {
 public:
  virtual ~CodeReader() = default;
  /// Of what is there now; 0 if that is nothing that a frame could run.
  virtual std::uint32_t tag_of(const pmcs_runtime_frame& frame) = 0;
  /// After tag_of() for the same frame. It gives nothing if the code turns out to be gone.
  virtual std::optional<Answer> describe(const pmcs_runtime_frame& frame, const AddFunction& add) = 0;
  virtual std::uint64_t epoch() { return 0; }
};

/// A user stack, innermost first, as the native walk and the runtime's own have left it.
struct TwoStacks {
  std::span<const std::uint64_t> native;
  std::function<std::string_view(std::size_t)> file_of;  ///< The path of a native frame's file.
  bool native_is_whole = false;
  std::span<const Span> evaluator;  ///< As addresses in the process.
  std::span<const pmcs_runtime_frame> frames;
  std::size_t calls = 0;  ///< As in pmcs_runtime_frames.
  bool frames_are_whole = false;
};

/// One frame of the stack that has both.
struct Slot {
  enum class Kind : std::uint8_t {
    native,
    runtime,
    host,  ///< It stands for the generated code of the runtime's frames before it.
    lost,  ///< Frames are missing here.
  };
  Kind kind = Kind::native;
  std::size_t index = 0;  ///< Among the frames of its kind.
  bool operator==(const Slot&) const = default;
};

/// The rule for the code of a frame that has no tag. Nothing ends the walk.
using FindRule = std::function<std::optional<StepRule>(const pmcs_runtime_frame&)>;

class Runtime {
 public:
  struct Traits {
    pmcs_runtime_kind kind = PMCS_RUNTIME_NONE;
    const char* language = "";  ///< "Python", whose module is "[python]".
    const char* module = "";
    const char* stubs = "";  ///< The identity of the module of its stubs.
    const char* host = "";   ///< The name of Slot::Kind::host.
    /// Its frames are on the stack, in code that it generates. If not, only the moment of a sample shows
    /// them.
    bool generates_code = false;
  };

  [[nodiscard]] virtual const Traits& traits() const = 0;
  /// Whether a file of that name is likely to hold it.
  [[nodiscard]] virtual bool is_its_file(std::string_view name) const = 0;
  /// Whether native code, in a stack that has this runtime's frames, only serves to run those.
  [[nodiscard]] virtual bool is_plumbing(const Module& module, std::string_view function) const = 0;

  // These read what a user can craft, so only the symbolizer calls them.

  /// A symbol that every file with this runtime exports.
  [[nodiscard]] virtual const char* mark() const = 0;
  virtual Recognition recognise(Program& program) const = 0;
  /// `bias` is what the process has added to the file's addresses.
  virtual Attachment attach(const Recognition& file, std::uint64_t bias, Memory& memory) const = 0;
  virtual std::unique_ptr<CodeReader> reader(const pmcs_runtime& layout, std::string_view facts,
                                             Memory& memory) const = 0;

  // These are bounded steps over what a sample holds.

  /// Whether it walks the code at that address itself.
  [[nodiscard]] virtual bool owns(const pmcs_runtime& /*layout*/, std::uint64_t /*address*/) const {
    return false;
  }
  /// Adds every frame that a walk of a copied stack may meet, so that all can be asked about at once.
  virtual void list_suspects(const pmcs_runtime& /*layout*/, const pmcs_registers& /*registers*/,
                             MemoryCopy& /*stack*/, std::vector<pmcs_runtime_frame>& /*suspects*/) const {}
  /// Walks while it owns the code, and adds at most `room` frames to both lists. Returns false if the stack
  /// is cut.
  virtual bool walk(const pmcs_runtime& /*layout*/, const FindRule& /*find*/, MemoryCopy& /*stack*/,
                    pmcs_registers& /*registers*/, std::size_t /*room*/,
                    std::vector<std::uint64_t>& /*native*/,
                    std::vector<pmcs_runtime_frame>& /*frames*/) const {
    return false;
  }
  /// Puts the two stacks together, and returns whether no frame of the runtime's is missing.
  virtual bool interleave(const pmcs_runtime& layout, const TwoStacks& stacks,
                          std::vector<Slot>& slots) const = 0;

 protected:
  ~Runtime() = default;
};

std::span<const Runtime* const> all_runtimes();
/// These two give null if there is none.
const Runtime* runtime_of_kind(std::uint32_t kind);
const Runtime* runtime_likely_in(std::string_view path);
/// Whether it is the plumbing of any runtime.
bool is_plumbing(const Module& module, std::string_view function);

/// A struct of numbers as the bytes of `layout` or `facts`, and back. Missing bytes are zeros.
template <typename Plain>
std::string pack(const Plain& plain) {
  return {reinterpret_cast<const char*>(&plain), sizeof plain};
}
template <typename Plain>
Plain unpack(std::string_view bytes) {
  return ByteCursor(bytes).take<Plain>();
}

/// Answers as many of the questions as fit a reply.
Answers answer(CodeReader& reader, Memory& memory, std::span<const Question> questions);

}  // namespace pmc::runtimes
