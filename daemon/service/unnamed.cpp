// SPDX-License-Identifier: GPL-2.0-or-later
// Calls all code [unknown], until the process and symbol stages are wired in.
#include <map>
#include "service/attribution.h"
namespace pmc::service {
struct Attribution::Parts {
  std::map<unsigned, std::shared_ptr<const Task>> t;
};
Attribution::Attribution(const Options&) : parts_(new Parts) {}
Attribution::~Attribution() = default;
void Attribution::scan() {}
void Attribution::notice(const Record&) {}
void Attribution::apply(const Record&) {}
void Attribution::advance(Nanos) {}
const std::shared_ptr<const Task>& Attribution::task_of(const Sample& s) {
  auto& p = parts_->t[s.tid];
  if (!p) p = std::make_shared<Task>(Task{s.pid, s.tid});
  return p;
}
Place Attribution::locate(const Sample&, std::uint64_t, Mode) {
  return {};
}
void Attribution::name(Tally& t) {
  t.window.modules = {{.name = "[unknown]"}};
  t.window.functions = {{.name = "[unknown]"}};
  t.window.frames.resize(t.places.size());
}
}  // namespace pmc::service
