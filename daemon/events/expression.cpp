// SPDX-License-Identifier: GPL-2.0-or-later
#include "events/expression.h"

#include <algorithm>

namespace pmc::events {

Expression rate(std::string_view event) {
  Expression leaf(0);
  leaf.operator_ = Expression::Operator::rate;
  leaf.events_ = {event};
  return leaf;
}

Expression::Expression(Operator op, const Expression& left, const Expression& right)
    : operator_(op), operands_{left, right}, events_(left.events_) {
  for (const std::string_view event : right.events_) {
    if (std::ranges::find(events_, event) == events_.end()) events_.push_back(event);
  }
}

std::optional<double> Expression::evaluate(const RateOf& rate_of, const Expression*& zero_divisor) const {
  if (operator_ == Operator::constant) return constant_;
  if (operator_ == Operator::rate) return rate_of(events_.front());
  const auto left = operands_[0].evaluate(rate_of, zero_divisor);
  const auto right = operands_[1].evaluate(rate_of, zero_divisor);
  if (!left || !right) return std::nullopt;
  if (operator_ == Operator::add) return *left + *right;
  if (operator_ == Operator::subtract) return *left - *right;
  if (operator_ == Operator::multiply) return *left * *right;
  if (operator_ == Operator::max) return std::max(*left, *right);
  if (operator_ == Operator::min) return std::min(*left, *right);
  if (operator_ == Operator::fraction) return *right > 0 ? std::min(*left / *right, 1.0) : *left > 0 ? 1 : 0;
  if (*right != 0) return *left / *right;
  zero_divisor = &operands_[1];
  return std::nullopt;
}

}  // namespace pmc::events
