// SPDX-License-Identifier: GPL-2.0-or-later
// Arithmetic over the rates of events, written as C++: `1 - rate("llc-miss") / rate("llc-access")`.
#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

namespace pmc::events {

class Expression {
 public:
  using RateOf = std::function<double(std::string_view event)>;

  Expression(double constant) : constant_(constant) {}

  friend Expression rate(std::string_view event);
  friend Expression operator+(const Expression& a, const Expression& b) { return {Operator::add, a, b}; }
  friend Expression operator-(const Expression& a, const Expression& b) { return {Operator::subtract, a, b}; }
  friend Expression operator*(const Expression& a, const Expression& b) { return {Operator::multiply, a, b}; }
  friend Expression operator/(const Expression& a, const Expression& b) { return {Operator::divide, a, b}; }
  friend Expression max(const Expression& a, const Expression& b) { return {Operator::max, a, b}; }
  friend Expression min(const Expression& a, const Expression& b) { return {Operator::min, a, b}; }
  /// A quotient that cannot be above 1, and is 0 where there is no whole.
  friend Expression fraction(const Expression& part, const Expression& whole) {
    return {Operator::fraction, part, whole};
  }

  /// The portable names of its events, each once, from left to right.
  [[nodiscard]] const std::vector<std::string_view>& events() const { return events_; }

  /// Gives nothing if it would divide by zero, and then points `zero_divisor` at that divisor.
  std::optional<double> evaluate(const RateOf& rate_of, const Expression*& zero_divisor) const;

 private:
  enum class Operator { constant, rate, add, subtract, multiply, divide, max, min, fraction };

  Expression(Operator op, const Expression& left, const Expression& right);

  Operator operator_ = Operator::constant;
  double constant_ = 0;
  std::vector<Expression> operands_;
  std::vector<std::string_view> events_;
};

/// The rate of an event, by its portable name. The name must outlive the expression.
Expression rate(std::string_view event);

}  // namespace pmc::events
