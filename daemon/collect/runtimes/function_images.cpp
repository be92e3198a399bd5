// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/runtimes/function_images.h"

#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <atomic>

#include "base/model/idle.h"
#include "base/model/index.h"

namespace pmc::collect {
namespace {

/// "python" for "[python]".
std::string plain_name(const runtimes::Runtime& runtime) {
  const std::string module = runtime.traits().module;
  return module.substr(1, module.size() - 2);
}

Module module_for(const runtimes::Runtime& runtime, const runtimes::SourceFunction& function) {
  if (!function.interpreted) return {ModuleKind::jit, runtime.traits().stubs, "[jit]"};
  const std::string identity = fmt::format("{}{}{:016x}", plain_name(runtime), function.qualified ? kQualifiedScheme : ":",
                                           XXH3_64bits(function.file.data(), function.file.size()));
  return {ModuleKind::interpreted, identity, runtime.traits().module, function.file};
}

std::size_t module_bytes(const Module& module) {
  return 2 * sizeof module + 2 * (module.identity.size() + module.path.size());
}

}  // namespace

class FunctionImages::FunctionImage final : public Image {
 public:
  FunctionImage(std::shared_ptr<const Module> home, std::string called, std::uint32_t first, bool has_name = true)
      : module(std::move(home)), function_name(std::move(called)), first_line(first), last_line(first), named_(has_name) {}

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

std::shared_ptr<Image> FunctionImages::image_of(const runtimes::Runtime& runtime,
                                                const runtimes::SourceFunction& function) {
  Module wanted = module_for(runtime, function);
  std::shared_ptr<const Module>& module = modules_[wanted.identity + wanted.path];
  if (!module) {
    bytes_ += module_bytes(wanted);
    module = std::make_shared<const Module>(std::move(wanted));
  }
  const std::uint64_t hash =
      mix(mix(std::hash<std::string>()(function.name), std::hash<std::shared_ptr<const Module>>()(module)), function.first_line);
  const auto [first, last] = functions_.equal_range(hash);
  auto found = std::find_if(first, last, [&](const auto& entry) {
    const FunctionImage& image = *entry.second;
    return image.module == module && image.first_line == function.first_line && image.function_name == function.name;
  });
  if (found == last) {
    bytes_ += bytes_of(function);
    found = functions_.emplace(hash, std::make_shared<FunctionImage>(module, function.name, function.first_line));
  }
  found->second->last_line = std::max(found->second->last_line.load(), function.last_line);
  return found->second;
}

const std::shared_ptr<Image>& FunctionImages::unnamed(const runtimes::Runtime& runtime) {
  std::shared_ptr<Image>& image = unnamed_[&runtime];
  if (image) return image;
  const Module module{ModuleKind::interpreted, plain_name(runtime), runtime.traits().module, "",
                      "its code was freed, or its process ended, before its name could be read"};
  return image = std::make_shared<FunctionImage>(std::make_shared<const Module>(module), kUnknownName, 0, false);
}

const std::shared_ptr<Image>& FunctionImages::host(const runtimes::Runtime& runtime) {
  std::shared_ptr<Image>& image = hosts_[&runtime];
  if (!image) image = image_of(runtime, {.name = runtime.traits().host, .interpreted = false});
  return image;
}

void FunctionImages::sweep() {
  std::erase_if(functions_, [](const auto& entry) { return entry.second.use_count() == 1; });
  std::erase_if(modules_, [](const auto& entry) { return entry.second.use_count() == 1; });
  bytes_ = 0;
  for (const auto& [hash, image] : functions_) bytes_ += bytes_of({}) + image->function_name.size();
  for (const auto& [identity, module] : modules_) bytes_ += module_bytes(*module);
}

}  // namespace pmc::collect
