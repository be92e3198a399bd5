// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/runtimes/runtime_process.h"

#include "code/runtimes/requests.h"

namespace pmc::collect {
namespace {

Mapping as_inherited(Mapping mapping, const Fork& fork) {
  mapping.time = fork.time;
  mapping.pid = mapping.tid = fork.pid;
  return mapping;
}

}  // namespace

RuntimeProcess::RuntimeProcess(RuntimeServices& services, Mapping mapped, std::uint32_t uid)
    : mapping(std::move(mapped)),
      user(uid),
      services_(services),
      runtime_(runtimes::runtime_likely_in(mapping.path)) {}

RuntimeProcess::RuntimeProcess(const RuntimeProcess& parent, const Fork& fork)
    : mapping(as_inherited(parent.mapping, fork)),
      user(parent.user),
      services_(parent.services_),
      runtime_(parent.runtime_),
      state_(parent.state_),
      last_attempt_(parent.last_attempt_),
      instance_(parent.instance_) {}

void RuntimeProcess::try_attaching(Nanos time) {
  constexpr Nanos kEagerFor = 5 * kSecond;
  if (state_ != State::starting || attempt_) return;
  // A program may load a runtime long before it starts it, or never do so.
  if (first_tried_ != 0 && last_attempt_) {
    const Nanos tried_for = last_attempt_->began - first_tried_;
    if (time <= last_attempt_->began + (tried_for < kEagerFor ? 0 : std::min(tried_for / 8, 10 * kSecond)))
      return;
  }
  attempt_ = std::make_shared<Attempt>(user);
  if (first_tried_ == 0) first_tried_ = attempt_->coming.since;
  services_.queue.post(user, 0, [jobs = services_.jobs, attempt = attempt_, mapped = mapping] {
    jobs->run(*attempt, mapped);
  });
}

void RuntimeProcess::settle(const std::shared_ptr<Attempt>& attempt) {
  last_attempt_ = attempt;
  if (const runtimes::Runtime* found = runtimes::runtime_of_kind(attempt->file.kind)) runtime_ = found;
  if (attempt->is_hopeless) state_ = State::no_runtime;
  if (!attempt->attachment.problem.empty()) state_ = State::refused;
  if (!attempt->upload) return;
  state_ = State::attached;
  // Processes that forked before we came are known by their stacks. Tags tell what their code has in common.
  const std::pair key(attempt->start_stack, attempt->standing);
  const auto relative = services_.instances.find(key);
  if (relative != services_.instances.end() && !runtime_->traits().generates_code)
    instance_ = relative->second.lock();
  if (instance_ && instance_->attached->attachment.layout == attempt->attachment.layout) return;
  instance_ = std::make_shared<RuntimeInstance>(*runtime_, attempt);
  services_.instances.emplace(key, instance_);
}

RuntimeProcess::State RuntimeProcess::update() {
  if (attempt_ && attempt_->done) settle(std::exchange(attempt_, nullptr));
  if (running_ && running_->done) {
    is_unreadable_ = is_unreadable_ || running_->answers.ended;
    instance_->code.learn(*running_, services_.functions);
    // Samples may hold on to it for a while.
    running_->questions = {};
    std::exchange(running_, nullptr)->answers = {};
  }
  return state_;
}

std::shared_ptr<RuntimeJob> RuntimeProcess::require(KnownCode::Entry& entry, const pmcs_runtime_frame& frame,
                                                    Nanos time) {
  if (!KnownCode::needs_reading(entry, frame, time)) return nullptr;
  // A tag holds whenever it is read. Without one, the reading must begin after the sample.
  const Inquiry* asked = entry.inquiry.get();
  if (asked != nullptr && !asked->done && (frame.tag != 0 || asked->coming.since >= time))
    return entry.inquiry;
  if (is_unreadable_) return nullptr;
  if (!next_) next_ = std::make_shared<Inquiry>(user);
  if (next_->questions.size() < code::RuntimeNamesRequest::kMostQuestions)
    KnownCode::ask(entry, frame, next_);
  return next_;
}

bool RuntimeProcess::flush() {
  update();
  if (next_ && !running_) {
    running_ = std::exchange(next_, nullptr);
    services_.queue.post(user, 0,
                         [jobs = services_.jobs, inquiry = running_, pid = mapping.pid,
                          attached = instance_->attached] { jobs->run(*inquiry, pid, *attached); });
  }
  return running_ || attempt_;
}

}  // namespace pmc::collect
