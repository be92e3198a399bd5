// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/worker/client.h"

#include "code/worker/pool.h"

namespace pmc::code {

WorkerClient::WorkerClient() : pool_(WorkerPool::shared()) {}

WorkerClient::~WorkerClient() {
  pool_->release(cancelled_);
}

void WorkerClient::cancel() {
  cancelled_ = true;
  pool_->interrupt(cancelled_);
}

PoolStatus WorkerClient::status() const {
  return pool_->status();
}

Nanos WorkerClient::cpu_time() const {
  return pool_->cpu_time();
}

void WorkerClient::run(std::string_view operation, const Message& request, const Limits& limits,
                       const CallOptions& options, std::function<bool(const Message&)> take_reply) {
  pool_->run({cancelled_, operation, request, limits, options.input, options.open, options.deadline,
              std::move(take_reply)});
}

}  // namespace pmc::code
