// SPDX-License-Identifier: GPL-2.0-or-later
// Failures that are meant for the user's eyes.
#pragma once

#include <stdexcept>
#include <string>

namespace pmc {

/// One line, "cause; remedy". A command that ends with it exits with status 1.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& line) : std::runtime_error(line) {}
  Error(const std::string& cause, const std::string& remedy) : std::runtime_error(cause + "; " + remedy) {}
};

/// The command line is wrong: exit status 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

}  // namespace pmc
