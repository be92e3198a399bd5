// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/large_functions.h"

#include <map>

#include "base/model/index.h"

namespace pmc::query {

void keep_large_functions(std::vector<store::Group>& groups, double least_part) {
  const auto is_idle = [](const store::Group& group) { return group.key.state.context == Context::idle; };
  std::map<store::Id, double> wholes;
  Index index;
  std::size_t kept = 0;
  for (const store::Group group : groups) {
    if (!is_idle(group)) wholes[group.key.event] += static_cast<double>(group.amount.total);
    const std::uint32_t place =
        index.find_or_add(mix(group.key.event, group.key.code), [&](std::uint32_t known) {
          return groups[known].key.code == group.key.code && groups[known].key.event == group.key.event &&
                 is_idle(groups[known]) == is_idle(group);
        });
    if (place == kept) {
      groups[kept++] = group;
    } else {
      groups[place].amount += group.amount;
    }
  }
  groups.resize(kept);
  std::erase_if(groups, [&](const store::Group& group) {
    return static_cast<double>(group.amount.total) < least_part * wholes[group.key.event];
  });
}

}  // namespace pmc::query
