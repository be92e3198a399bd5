// SPDX-License-Identifier: GPL-2.0-or-later
// The names and lines of methods, and what was inlined where, from a running JVM.
#include <algorithm>
#include <bit>
#include <ranges>
#include <unordered_map>

#include "base/text/name_length.h"
#include "code/runtimes/hotspot/hotspot.h"
// It needs the reader above.
#include <pmcsample/hotspot_code.h>

namespace pmc::runtimes::hotspot {
namespace {

constexpr std::size_t kDeepestInlining = 256;
constexpr std::uint64_t kMostPcs = 1U << 20U;
constexpr std::uint16_t kHasLineTable = 1;

class Methods final : public CodeReader {
 public:
  Methods(const pmcs_hotspot_layout& layout, const Facts& facts, Memory& memory)
      : layout_(layout), facts_(facts), memory_(memory) {}

  std::uint32_t tag_of(const pmcs_runtime_frame& frame) override {
    pmcs_hotspot_method method{};
    if (frame.variant == PMCS_HOTSPOT_INTERPRETED) return read_method(frame.code, method);
    blob_.end = 0;
    return pmcs_hotspot_describe(&memory_, &layout_, frame.code, false, &blob_).tag;
  }

  std::optional<Answer> describe(const pmcs_runtime_frame& frame, const AddFunction& add) override {
    if (frame.variant == PMCS_HOTSPOT_INTERPRETED) {
      const Method* method = method_at(frame.code, add);
      if (method == nullptr) return std::nullopt;
      return Answer{.scopes = {{method->function, method->first_line}},
                    .origin = static_cast<std::uint32_t>(method->bytecode),
                    .lines = method->lines};
    }
    const pmcs_hotspot_site site = pmcs_hotspot_describe(&memory_, &layout_, frame.code, true, &blob_);
    Answer answer{.rule = std::bit_cast<StepRule>(site), .extent = {blob_.address, blob_.end}};
    if (site.code == PMCS_HOTSPOT_COMPILED) {
      answer.scopes = scopes_at(frame.code, site.state == PMCS_HOTSPOT_BUILT || is_in_call(frame.code), add);
      if (answer.scopes.empty()) return std::nullopt;
    } else if (frame.code + 1 != layout_.call_stub_return) {
      constexpr std::size_t kLongestStubName = 128;
      answer.scopes = {{add(
          {.name = memory_.c_string(field(layout_.blob_name), kLongestStubName), .interpreted = false})}};
    }
    return answer;
  }

  std::uint64_t epoch() override { return memory_.get<std::uint32_t>(facts_.epoch); }

 private:
  struct Method {
    std::uint32_t function = 0;
    std::uint32_t first_line = 0;
    std::uint64_t bytecode = 0;
    std::vector<LineRow> lines;

    [[nodiscard]] std::uint32_t line_at(std::int64_t index) const {
      const auto after = std::ranges::upper_bound(
          lines, index, {}, [](const LineRow& row) { return std::int64_t{row.position}; });
      return after == lines.begin() ? first_line : std::prev(after)->line;
    }
  };

  std::uint64_t field(std::uint64_t offset) const {
    return pmcs_hotspot_field(&layout_, &blob_, static_cast<__u16>(offset));
  }
  std::uint64_t small_field(std::uint64_t offset) const { return static_cast<std::uint32_t>(field(offset)); }

  std::uint32_t read_method(std::uint64_t address, pmcs_hotspot_method& method) {
    return pmcs_hotspot_read_method(&memory_, &layout_, address, &method);
  }

  /// Empty if it has been freed, which puts a pointer over its start. No live one has a zero byte.
  std::string symbol_at(std::uint64_t symbol) {
    const std::size_t length = memory_.get<std::uint16_t>(symbol + layout_.symbol_length);
    std::string body =
        memory_.bytes(symbol + layout_.symbol_body, std::min(length, text::kMaxNameLength)).value_or("");
    if (body.find('\0') != std::string::npos) body.clear();
    return body;
  }

  /// Under the folders of its package, as source trees have it.
  std::string source_file(const pmcs_hotspot_method& method, std::string_view holder) {
    const std::uint64_t index_at = facts_.pool_source_file != 0 ? method.pool + facts_.pool_source_file
                                                                : method.holder + facts_.class_source_file;
    __u64 symbol = 0;
    if (!pmcs_hotspot_find_symbol(&memory_, &layout_, method.pool, index_at, &symbol)) return "";
    holder = holder.substr(0, holder.find("/0x"));
    return text::cut_name(std::string(holder.substr(0, holder.rfind('/') + 1)) + symbol_at(symbol));
  }

  const Method* method_at(std::uint64_t address, const AddFunction& add) {
    if (const auto known = methods_.find(address); known != methods_.end()) return &known->second;
    pmcs_hotspot_method parts{};
    if (read_method(address, parts) == 0) return nullptr;
    const std::string signature = symbol_at(parts.signature);
    if (!signature.starts_with('(')) return nullptr;
    Method method{.bytecode = parts.constant + facts_.const_bytes};
    if ((memory_.get<std::uint16_t>(parts.constant + facts_.const_flags) & kHasLineTable) != 0) {
      const std::uint64_t table =
          method.bytecode + memory_.get<std::uint16_t>(parts.constant + facts_.const_code_size);
      method.lines = decode_lines({memory_, table, facts_.version});
    }
    const std::string holder = symbol_at(parts.class_name);
    const std::string name = symbol_at(parts.name);
    if (holder.empty() || name.empty()) return nullptr;
    SourceFunction function{method_name(holder, name, signature), source_file(parts, holder)};
    if (!method.lines.empty()) {
      const auto [first, last] = std::ranges::minmax(method.lines, {}, &LineRow::line);
      function.first_line = method.first_line = first.line;
      function.last_line = last.line;
    }
    method.function = add(std::move(function));
    return &methods_.emplace(address, std::move(method)).first->second;
  }

  [[nodiscard]] std::uint64_t debug_data() const {
    return layout_.is_compact != 0 ? field(facts_.nmethod_immutable_data) : blob_.address;
  }

  /// The first PcDesc after the address, or 0. One stands at each return address.
  std::uint64_t pc_after(std::uint64_t address) {
    const std::uint64_t first = debug_data() + small_field(facts_.nmethod_pcs);
    const std::uint64_t count = (debug_data() + small_field(facts_.nmethod_pcs_end) - first) /
                                std::max<std::uint64_t>(facts_.pc_bytes, 1);
    if (count > kMostPcs) return 0;
    const auto indices = std::views::iota(std::uint32_t{0}, static_cast<std::uint32_t>(count));
    const auto found = std::ranges::partition_point(indices, [&](std::uint32_t index) {
      return offset_of(first + index * facts_.pc_bytes) <= static_cast<std::int64_t>(address - blob_.code);
    });
    return found != indices.end() ? first + *found * facts_.pc_bytes : 0;
  }
  std::int64_t offset_of(std::uint64_t pc) { return memory_.get<std::int32_t>(pc + facts_.pc_offset); }
  bool is_in_call(std::uint64_t address) {
    const std::uint64_t pc = pc_after(address);
    return pc != 0 && blob_.code + offset_of(pc) == address + 1;
  }

  /// In the blob that was found last. Outside its body, nothing is inlined.
  std::vector<Scope> scopes_at(std::uint64_t address, bool in_body, const AddFunction& add) {
    const std::uint64_t own = field(layout_.nmethod_method);
    const Method* outermost = method_at(own, add);
    if (outermost == nullptr) return {};
    const bool is_compact = layout_.is_compact != 0;
    const std::uint64_t data =
        is_compact ? debug_data() + small_field(facts_.nmethod_scopes) : field(facts_.nmethod_scopes);
    const std::uint64_t metadata =
        is_compact ? field(facts_.blob_mutable_data) + small_field(facts_.blob_relocation_size)
                   : blob_.address + small_field(facts_.nmethod_metadata);
    const std::uint64_t pc = in_body ? pc_after(address) : 0;
    std::vector<Scope> scopes;
    std::uint64_t last = 0;
    for (std::uint32_t offset = pc != 0 ? memory_.get<std::uint32_t>(pc + facts_.pc_scope) : 0;
         offset != 0 && scopes.size() < kDeepestInlining;) {
      CompressedStream scope(memory_, data + offset, facts_.version);
      offset = scope.take();
      last = memory_.get(metadata + 8 * (std::uint64_t{scope.take()} - 1));
      const Method* method = method_at(last, add);
      if (method == nullptr) return {};
      scopes.push_back({method->function, method->line_at(std::int64_t{scope.take()} - 1)});
    }
    if (scopes.empty()) return {{outermost->function, outermost->first_line}};
    return last == own ? scopes : std::vector<Scope>();
  }

  const pmcs_hotspot_layout layout_;
  const Facts facts_;
  Memory& memory_;
  pmcs_hotspot_blob blob_{};
  std::unordered_map<std::uint64_t, Method> methods_;
};

}  // namespace

std::unique_ptr<CodeReader> make_reader(const pmcs_hotspot_layout& layout, const Facts& facts,
                                        Memory& memory) {
  return std::make_unique<Methods>(layout, facts, memory);
}

}  // namespace pmc::runtimes::hotspot
