// SPDX-License-Identifier: GPL-2.0-or-later
// Contents to blobs and back, as docs/internals/store-format.md lays them out. Decoders throw Damaged, and
// every index in what they return is in range.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "store/codec/section.h"
#include "store/contents.h"

namespace pmc::store {

/// Only how it was sampled, and whether it was replayed.
std::string encode_run(const StoredRun& stored);
StoredRun decode_run(std::string_view blob);

std::string encode_summary(const Summary& summary);
Summary decode_summary(std::string_view blob);

std::string encode_detail(const Detail& detail);
/// Below Depth::stacks, no row has a stack.
Detail decode_detail(std::string_view blob, Depth depth);

// The sections that those are made of.

void encode_groups(std::string& blob, Tag tag, const std::vector<Group>& groups,
                   std::span<const WeightStep> steps = {});
std::vector<Group> decode_groups(std::string_view blob, Tag tag, std::vector<WeightStep>* steps = nullptr);

/// These need the detail's groups.
void encode_rows(std::string& blob, const Detail& detail);
void decode_rows(std::string_view blob, Detail& detail);

/// These need the detail's rows. Its loads get their stacks too, if they have been decoded.
void encode_stacks(std::string& blob, const Detail& detail);
void decode_stacks(std::string_view blob, Detail& detail);

/// These need the detail's threads and CPUs.
void encode_operations(std::string& blob, const Detail& detail);
void decode_operations(std::string_view blob, Detail& detail);

/// These need the detail's groups.
void encode_instructions(std::string& blob, const Detail& detail);
void decode_instructions(std::string_view blob, Detail& detail);

}  // namespace pmc::store
