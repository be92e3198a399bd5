// SPDX-License-Identifier: GPL-2.0-or-later
// A server answers each query in a new process of its own program. That can be ended at any moment, gives all
// of its memory back, and shares no lock, heap or symbolizer with a sampler.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/model/basics.h"
#include "base/model/error.h"

namespace pmc::query {

struct QueryLimits {
  Nanos time = kMinute;
  std::size_t memory = std::size_t{1} << 30U;
};

/// A query was ended at one of its limits.
class OverLimit : public Error {
 public:
  using Error::Error;
};

using Words = std::vector<std::string>;

/// What the program's `answer` makes of the question. Any thread may call. Throws Error.
Words ask_query_process(const Words& question, const QueryLimits& limits,
                        const std::function<bool()>& abandoned);

/// For the start of main(). If this is such a process, it answers and does not return.
void act_as_query_process(std::span<char*> arguments, Words (*answer)(const Words&));

/// For `answer`: either it reads what pmcctl would, or only code that everyone may read.
void choose_readable_code(bool only_public);

}  // namespace pmc::query
