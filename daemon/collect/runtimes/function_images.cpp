// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/runtimes/function_images.h"

#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <atomic>

#include "base/model/idle.h"

namespace pmc::collect {
namespace {

/// About what each takes, besides its texts.
constexpr std::size_t kFunctionBytes = 256;
constexpr std::size_t kModuleBytes = sizeof(Module) + 160;

/// "python" for "[python]".
std::string plain_name(const runtimes::Runtime& runtime) {
  const std::string module = runtime.traits().module;
  return module.substr(1, module.size() - 2);
}

Module module_for(const runtimes::Runtime& runtime, const runtimes::SourceFunction& function) {
  if (!function.interpreted) return {ModuleKind::jit, runtime.traits().stubs, "[jit]"};
  const std::string identity =
      fmt::format("{}{}{:016x}", plain_name(runtime), function.qualified ? kQualifiedScheme : ":",
                  XXH3_64bits(function.file.data(), function.file.size()));
  return {ModuleKind::interpreted, identity, runtime.traits().module, function.file};
}

}  // namespace

class FunctionImages::FunctionImage final : public Image {
 public:
  FunctionImage(std::shared_ptr<const Module> home, std::string called, std::uint32_t first,
                bool has_name = true)
      : module(std::move(home)),
        function_name(std::move(called)),
        first_line(first),
        last_line(first),
        named_(has_name) {}

  std::vector<Frame> name(std::span<const std::uint64_t> lines, FrameWriter& writer) override {
    const Function function{.start = first_line,
                            .size = first_line != 0 ? last_line - first_line + 1ULL : 0,
                            .name = function_name,
                            .named = named_};
    const Frame first = writer.frame(writer.add(*module), function, first_line);
    std::vector<Frame> frames;
    frames.reserve(lines.size());
    for (const std::uint64_t line : lines) frames.push_back({first.function, std::max(line, function.start)});
    return frames;
  }

  const std::shared_ptr<const Module> module;
  const std::string function_name;
  const std::uint32_t first_line;
  std::atomic<std::uint32_t> last_line;  ///< It is not known of code whose table of lines was gone.

 private:
  const bool named_;
};

bool FunctionImages::has_room(std::uint32_t user) const {
  const auto own = bytes_by_user_.find(user);
  return bytes_ < kMostBytes || own == bytes_by_user_.end() ||
         own->second < kMostBytes / bytes_by_user_.size();
}

template <typename Thing>
FunctionImages::Charged<Thing> FunctionImages::charge(std::shared_ptr<Thing> thing, std::uint32_t user,
                                                      std::size_t bytes) {
  bytes_ += bytes;
  bytes_by_user_[user] += bytes;
  return {std::move(thing), user, static_cast<std::uint32_t>(bytes)};
}

std::shared_ptr<Image> FunctionImages::image_of(const runtimes::Runtime& runtime,
                                                const runtimes::SourceFunction& function,
                                                std::uint32_t user) {
  const Module wanted = module_for(runtime, function);
  auto home = modules_.find({wanted.identity, wanted.path});
  if (home == modules_.end()) {
    if (!has_room(user)) return nullptr;
    const auto made = std::make_shared<const Module>(wanted);
    home = modules_
               .try_emplace({made->identity, made->path},
                            charge(made, user, kModuleBytes + made->identity.size() + made->path.size()))
               .first;
  }
  const std::shared_ptr<const Module>& module = home->second.thing;
  auto found = functions_.find({module.get(), function.first_line, function.name});
  if (found == functions_.end()) {
    if (!has_room(user)) return nullptr;
    const auto made = std::make_shared<FunctionImage>(module, function.name, function.first_line);
    found = functions_
                .try_emplace({module.get(), function.first_line, made->function_name},
                             charge(made, user, kFunctionBytes + function.name.size()))
                .first;
  }
  const std::shared_ptr<FunctionImage>& image = found->second.thing;
  image->last_line = std::max(image->last_line.load(), function.last_line);
  return image;
}

const std::shared_ptr<Image>& FunctionImages::unnamed(const runtimes::Runtime& runtime) {
  std::shared_ptr<Image>& image = unnamed_[&runtime];
  if (image) return image;
  const Module module{ModuleKind::interpreted, plain_name(runtime), runtime.traits().module, "",
                      "its code was freed or its process ended before its name could be read, or its user "
                      "ran too many functions"};
  return image =
             std::make_shared<FunctionImage>(std::make_shared<const Module>(module), kUnknownName, 0, false);
}

const std::shared_ptr<Image>& FunctionImages::host(const runtimes::Runtime& runtime) {
  std::shared_ptr<Image>& image = hosts_[&runtime];
  if (image) return image;
  const auto module = std::make_shared<const Module>(module_for(runtime, {.interpreted = false}));
  return image = std::make_shared<FunctionImage>(module, runtime.traits().host, 0);
}

void FunctionImages::sweep() {
  const auto goes = [this](const auto& entry) {
    const auto& [thing, user, bytes] = entry.second;
    if (thing.use_count() > 1) return false;
    bytes_ -= bytes;
    if ((bytes_by_user_[user] -= bytes) == 0) bytes_by_user_.erase(user);
    return true;
  };
  std::erase_if(functions_, goes);
  std::erase_if(modules_, goes);
}

}  // namespace pmc::collect
