// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/bpf/walker.h"

#include <sys/ioctl.h>

#include <algorithm>
#include <cerrno>

#include "base/model/error.h"
#include "base/os/file.h"
#include "base/os/perf_event.h"

namespace pmc::bpf {

std::string Walker::prepare(pmcs_runtime_kind kind) {
  if (kind != PMCS_RUNTIME_CPYTHON) return {};
  std::call_once(loading_, [this] {
    try {
      Object object(Object::File::walker);
      const std::lock_guard lock(mutex_);
      // A thread that has inherited an event does not get the program of that one later.
      if (follows_threads_)
        throw Error("only single threads are sampled", "use pmcctl record as root, or the kernel module");
      object_ = std::move(object);
      for (const auto& [fd, cpu] : events_) {
        if (!attach(fd, cpu) && errno != ENODEV)
          throw Error("the BPF program cannot be attached (" + os::error_text(errno) + ")",
                      "load the kernel module");
      }
    } catch (const Error& error) {
      problem_ = std::string("since ") + error.what();
    }
  });
  return problem_;
}

bool Walker::set(std::uint64_t start_stack, const pmcs_runtime& runtime) {
  const std::lock_guard lock(mutex_);
  return set_layout(object_ ? &*object_ : nullptr, start_stack, runtime);
}

bool Walker::attach(int fd, unsigned cpu) {
  if (!object_) return true;
  if (!outputs_.contains(cpu)) {
    std::optional<FrameOutput> output = open_frame_output(*object_, fd, cpu);
    if (!output) return false;
    outputs_[cpu] = std::move(*output);
  }
  return ioctl(fd, PERF_EVENT_IOC_SET_BPF, object_->fd("walk_python")) == 0;
}

void Walker::add_event(int fd, unsigned cpu, bool follows_thread) {
  const std::lock_guard lock(mutex_);
  follows_threads_ = follows_threads_ || follows_thread;
  if (follows_thread) return;
  events_[fd] = cpu;
  attach(fd, cpu);
}

// A CPU that goes offline ends its events, the output too.
void Walker::remove_event(int fd) {
  const std::lock_guard lock(mutex_);
  const auto removed = events_.extract(fd);
  const auto on_its_cpu = [&](const auto& entry) { return entry.second == removed.mapped(); };
  if (removed && outputs_.contains(removed.mapped()) && std::ranges::none_of(events_, on_its_cpu))
    outputs_.erase(removed.mapped());
}

bool Walker::is_output(unsigned cpu, std::uint64_t id) {
  const std::lock_guard lock(mutex_);
  const auto found = outputs_.find(cpu);
  return found != outputs_.end() && found->second.id == id;
}

}  // namespace pmc::bpf
