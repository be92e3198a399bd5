// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/codec/function_pack.h"

#include <xxhash.h>

#include <array>
#include <charconv>
#include <utility>

#include "base/model/index.h"
#include "store/codec/section.h"

namespace pmc::store {
namespace {

enum PackColumn : std::uint8_t { kPackFacts, kStarts, kSizes, kAddresses, kLengths, kTexts, kPackColumns };

constexpr std::string_view kBeforeAddress = "+0x";

/// The text before the address that a name ends in, and that address; or the whole name, and 0.
std::pair<std::string_view, std::uint64_t> split_address(const Function& function) {
  const std::string_view name = function.name;
  const std::size_t at = function.named ? std::string_view::npos : name.rfind(kBeforeAddress);
  if (at == std::string_view::npos) return {name, 0};
  const std::string_view digits = name.substr(at + kBeforeAddress.size());
  std::uint64_t address = 0;
  if (digits.starts_with('0') || digits.find_first_not_of("0123456789abcdef") != std::string_view::npos ||
      std::from_chars(digits.data(), digits.data() + digits.size(), address, 16).ec != std::errc())
    return {name, 0};
  return {name.substr(0, at), address};
}

std::uint64_t hash_of_parts(bool named, std::uint64_t start, std::uint64_t size, std::uint64_t address,
                            std::string_view text) {
  return XXH64(text.data(), text.size(), mix(mix(mix(mix(0, named ? 1 : 2), start), size), address));
}

}  // namespace

FunctionPack::FunctionPack(std::string_view blob) {
  const Section section(blob, Tag::packed_functions);
  section.require();
  auto [facts, starts, sizes, addresses, lengths, texts] = section.columns<kPackColumns>();
  module_ = facts.get32();
  named_ = facts.get() != 0;
  first_ = facts.get32();
  texts_ = texts.get_bytes(texts.left());
  members_.reserve(lengths.left());
  for (Member member; !lengths.at_end();) {
    member.start += starts.get_signed();
    member.size = sizes.get();
    member.address = named_ ? 0 : member.start + addresses.get_signed();
    member.text_end += checked_index(lengths.get(), texts_.size() - member.text_end + 1);
    members_.push_back(member);
  }
}

std::string FunctionPack::encode() const {
  std::array<Column, kPackColumns> columns;
  for (const Id fact : {module_, named_ ? 1U : 0U, first_}) columns[kPackFacts].put(fact);
  Member last;
  for (const Member& member : members_) {
    columns[kStarts].put_signed(member.start - last.start);
    columns[kSizes].put(member.size);
    if (!named_) columns[kAddresses].put_signed(member.address - member.start);
    columns[kLengths].put(member.text_end - last.text_end);
    last = member;
  }
  columns[kTexts].put_bytes(texts_);
  std::string blob;
  add_section(blob, Tag::packed_functions, columns);
  return blob;
}

Id FunctionPack::add(const Function& function) {
  const auto [before, address] = split_address(function);
  texts_ += before;
  members_.push_back({function.start, function.size, address, texts_.size()});
  return first_ + size() - 1;
}

std::string_view FunctionPack::text(std::size_t index) const {
  const std::size_t from = index == 0 ? 0 : members_[index - 1].text_end;
  return std::string_view(texts_).substr(from, members_[index].text_end - from);
}

Function FunctionPack::function(Id id) const {
  const Member& member = members_.at(id - first_);
  Function made{module_, member.start, member.size, std::string(text(id - first_)), named_};
  if (member.address != 0) {
    std::array<char, 16> digits{};
    char* end = std::to_chars(digits.data(), digits.data() + digits.size(), member.address, 16).ptr;
    made.name.append(kBeforeAddress).append(digits.data(), end);
  }
  return made;
}

std::uint64_t FunctionPack::hash(Id id) const {
  const Member& member = members_.at(id - first_);
  return hash_of_parts(named_, member.start, member.size, member.address, text(id - first_));
}

std::uint64_t FunctionPack::hash(const Function& function) {
  const auto [before, address] = split_address(function);
  return hash_of_parts(function.named, function.start, function.size, address, before);
}

}  // namespace pmc::store
