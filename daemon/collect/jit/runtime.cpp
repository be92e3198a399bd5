// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/jit/runtime.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/os/clock.h"
#include "base/os/untrusted_file.h"
#include "code/worker/worker_error.h"
#include "collect/process/mapped_file.h"
#include "collect/process/snapshot.h"

namespace pmc::collect {
namespace {

/// A map may be written as its process ends, or just after.
constexpr Nanos kLinger = kSecond;
/// Additions are gathered for this long, unless names are wanted, so that one request parses many.
constexpr Nanos kGatherFor = 2 * kSecond;
/// What a request to a worker costs beside its bytes.
constexpr std::uint64_t kRequestCost = 16U << 10U;

}  // namespace

Runtime::Runtime(std::uint32_t process, Nanos first_seen, std::shared_ptr<code::Symbolizer> symbolizer,
                 std::shared_ptr<std::atomic<std::size_t>> memory, bool with_rules)
    : pid(process),
      since(first_seen),
      process_(process, first_seen),
      symbolizer_(std::move(symbolizer)),
      id_(symbolizer_->new_id()),
      with_rules_(with_rules),
      all_memory_(std::move(memory)) {}

Runtime::~Runtime() {
  *all_memory_ -= memory_;
  symbolizer_->forget(id_);
}

void Runtime::account() {
  whole_ = code_.is_whole();
  has_rules_ = with_rules_ && !(code_.rules().empty() && arenas_.empty());
  const std::size_t memory = code_.memory();
  *all_memory_ += memory - memory_.exchange(memory);
}

std::optional<std::uint32_t> Runtime::pid_of_stored(const Module& module) {
  const auto fields = code::JitIdentity::parse(module.identity);
  return fields.program != 0 ? std::optional(fields.pid) : std::nullopt;
}

void Runtime::continue_stored(const Module& module) {
  const auto fields = code::JitIdentity::parse(module.identity);
  identity_ = module.identity;
  proof_ = fields;
  is_stored_ = true;
  search_for_dump();
}

Module Runtime::module() {
  const std::lock_guard lock(code_mutex_);
  if (identity_.empty())
    identity_ = (ended == process::kNever ? proof_ : code::JitIdentity{pid}).text(os::wall_now());
  const char* usual =
      "the process wrote no /tmp/perf-PID.map of its own; run node with --perf-basic-prof, or "
      "`jcmd PID Compiler.perfmap` for java";
  if (code_.bytes_behind() > 0 || looked_ == 0) {
    usual = "the runtime's map had not all been read yet; go on sampling, or have it write a smaller map";
  } else if (has_file_) {
    usual = "the runtime had not announced this code, or was replacing it; have it write its map as it runs";
  }
  return {ModuleKind::jit, identity_, "[jit]", "", code_.problem().empty() ? usual : code_.problem()};
}

bool Runtime::expect_dump(const Mapping& mapping) {
  const std::lock_guard lock(code_mutex_);
  if (has_dump_) return false;
  expected_dump_ = std::make_unique<Mapping>(mapping);
  return true;
}

void Runtime::expect_code(const Mapping& mapping) {
  const std::lock_guard lock(code_mutex_);
  if (with_rules_) arenas_.expect({mapping.start, mapping.length});
}

/// Only a jitdump is known to come late.
std::optional<code::CodeRange> Runtime::next_arena() const {
  return has_dump_ ? arenas_.next() : std::nullopt;
}

void Runtime::look() {
  const std::lock_guard lock(files_mutex_);
  if (looked_ == process::kNever) return;
  const Nanos began = os::monotonic_now();
  const JitProcess::State state = process_.check();
  // A user's files stay that user's, whatever program the process goes on to.
  if (process_.credentials() && (process_.credentials()->uid != 0 || user_ == kUnknownUser))
    user_ = process_.credentials()->uid;
  if (state != JitProcess::State::running && ended > began) ended = began;
  if (looked_ == 0) clock_offset_ = process_.clock_offset();
  if (looked_ == 0 && !is_stored_) {
    const std::uint64_t program = process_.program_hash();
    const std::lock_guard code_lock(code_mutex_);
    proof_.program = program;
  }
  if (state != JitProcess::State::replaced) look_at_files();
  if (is_stored_ &&
      !(process_.program_hash() == proof_.program && follower(Format::perf_map).grew_from(proof_.map))) {
    with_code([](RuntimeCode& code) { code = RuntimeCode(); });
    for (JitFollower& each : followers_) each.close();
  }
  if (is_stored_ || state == JitProcess::State::replaced || ended <= began - kLinger) return finish_looking();
  looked_ = began;
  count_descriptors();
}

void Runtime::look_at_files() {
  open_dump();
  look_at(Format::jitdump);
  JitProcess::Map map = process_.find_new_map();
  look_at(Format::perf_map);
  if (!map.file) return;
  follower(Format::perf_map).follow(std::move(map.file), looked_);
  look_at(Format::perf_map, map.stale);
}

void Runtime::open_dump() {
  std::unique_lock lock(code_mutex_);
  const std::unique_ptr<Mapping> mapping = std::move(expected_dump_);
  lock.unlock();
  const bool searches = searches_for_dump_.exchange(false);
  if (has_dump_ || (!mapping && !searches)) return;
  os::Fd file = mapping ? os::open_located(process::locate_mapped_file(*mapping, {}).path_fd) : find_dump();
  if (!file) return;
  follower(Format::jitdump).follow(std::move(file), 0);
  has_dump_ = true;
}

/// A forked child has its parent's jitdump mapped too, so the name counts.
os::Fd Runtime::find_dump() const {
  if (process_.has_ended() || !process_.credentials()) return {};
  const std::string name = fmt::format("/jit-{}.dump", process_.credentials()->own_pid);
  for (const Mapping& mapping : process::take_snapshot(pid).mappings) {
    if (process::plain_path(mapping).ends_with(name))
      return os::open_located(process::locate_mapped_file(mapping, {}).path_fd);
  }
  return {};
}

void Runtime::look_at(Format format, bool stale) {
  JitFollower& followed = follower(format);
  const bool is_finished =
      format == Format::perf_map && !stale && (process_.has_ended() || followed.has_rested());
  const std::optional<JitFollower::Change> change = followed.look(is_finished);
  if (!change) return;
  if (!stale) has_file_ = true;
  with_code([&](RuntimeCode& code) {
    code.apply(format, *change, stale);
    if (format != Format::perf_map || is_stored_) return;
    proof_.map = follower(format).extent();
    // A later sampler could not tell where the earlier process's entries end.
    if (stale && change->size > 0) proof_.program = 0;
  });
}

void Runtime::finish_looking() {
  looked_ = process::kNever;
  process_.close();
  count_descriptors();
}

void Runtime::count_descriptors() {
  const auto is_open = [](const JitFollower& each) { return each.file() != nullptr; };
  descriptors_ = std::ranges::count_if(followers_, is_open) + (process_.holds_folder() ? 1 : 0);
}

void Runtime::close() {
  look();  // What it has announced until now may have replaced what was read.
  const std::lock_guard lock(files_mutex_);
  closed_ = true;
  for (JitFollower& each : followers_) each.close();
  finish_looking();
}

// Most runtimes have no rules, which their first piece shows.
bool Runtime::knows_rules(Nanos time) {
  if (!with_rules_ || closed_) return true;
  const Nanos looked = looked_;
  const std::lock_guard lock(code_mutex_);
  return looked != 0 && !code_.has_unopened_file() && !next_arena() &&
         (!has_rules_ || (looked >= time && code_.unread_since() > time));
}

std::optional<pmcs_unwind_rule> Runtime::rule_at(std::uint64_t address) {
  const std::lock_guard lock(code_mutex_);
  const std::optional<pmcs_unwind_rule> announced = code_.rules().at(address);
  return announced ? announced : arenas_.rule_at(address);
}

/// A time from before the process is on some other clock. The file's growth then tells the time.
void Runtime::correct_times(code::JitPiece& piece) const {
  const Nanos earliest = process_.started() - kSecond;
  for (code::JitEntry& entry : piece.entries) {
    const bool is_timed = entry.time > 0 && entry.time < INT64_MAX / 2 && clock_offset_ &&
                          entry.time - *clock_offset_ > earliest;
    entry.time = is_timed ? entry.time - *clock_offset_ : 0;
  }
}

bool Runtime::wants_reading() {
  if (closed_ || (last_sample == 0 && asked == 0)) return false;
  const std::lock_guard lock(code_mutex_);
  const Nanos unread = code_.unread_since();
  if (code_.has_requests() || next_arena() || unread <= asked || (has_rules_ && code_.bytes_behind() > 0))
    return true;
  const Nanos now = os::monotonic_now();
  return last_sample > now - kBusyFor && (unread < now - kGatherFor || code_.has_unopened_file() ||
                                          code_.bytes_behind() > code::kJitPieceBytes);
}

Runtime::Reading Runtime::read() {
  std::vector<std::string> mangled;
  std::optional<symbols::JitHistory::Step> step;
  std::optional<code::CodeRange> arena;
  with_code([&](RuntimeCode& code) {
    arena = next_arena();
    if (!arena) mangled = code.next_mangled();
    if (!arena && mangled.empty()) step = code.next_step();
  });
  if (arena) return examine(*arena);
  if (!mangled.empty()) return demangle(std::move(mangled));
  return step ? parse(*step) : Reading{Reading::done};
}

Runtime::Reading Runtime::parse(const symbols::JitHistory::Step& step) {
  const code::JitRequest& request = step.request;
  std::unique_lock lock(files_mutex_);
  const std::shared_ptr<const os::Fd> file = follower(request.format).file();
  const Nanos started = process_.credentials() ? process_.credentials()->started : since;
  const bool reads_code = with_rules_ && !step.recovers && request.format == Format::perf_map;
  const JitProcess::Memory code_memory = reads_code ? process_.open_memory() : JitProcess::Memory();
  const std::uint32_t owner = code_memory.file ? code_memory.owner : user_.load();
  lock.unlock();
  if (!file) return {};
  try {
    code::JitPiece piece =
        symbolizer_->read_jit({file->get(), pid, started, owner, code_memory.file.get()}, request);
    if (!with_rules_) piece.rules.clear();
    lock.lock();
    correct_times(piece);
    // This makes the step needless if the file has been rewritten meanwhile.
    look_at(request.format);
    with_code([&](RuntimeCode& code) { code.accept(step, piece); });
    const std::uint64_t parsed = (piece.more ? piece.reached : request.size) - request.from;
    return {Reading::done, kRequestCost + std::min(parsed, code::kLongestJitLine)};
  } catch (const code::WorkerError& error) {
    if (error.temporary()) return {};
    const std::string reason = fmt::format("the runtime's map was given up: {}", error.what());
    with_code([&](RuntimeCode& code) { code.give_up(request.format, reason); });
    return {Reading::done, code::kLongestJitLine};
  }
}

Runtime::Reading Runtime::examine(code::CodeRange mapping) {
  std::unique_lock lock(files_mutex_);
  const Nanos started = process_.credentials() ? process_.credentials()->started : since;
  const auto [file, owner] = process_.open_memory();
  lock.unlock();
  code::Trampolines found;
  try {
    if (file) found = symbolizer_->find_trampolines({-1, pid, started, owner, file.get()}, mapping.start);
  } catch (const code::WorkerError& error) {
    if (error.temporary()) return {};
  }
  with_code([&](RuntimeCode& /*code*/) { arenas_.accept(mapping, std::move(found)); });
  return {Reading::done, kRequestCost};
}

Runtime::Reading Runtime::demangle(std::vector<std::string> mangled) {
  code::Names names;
  for (const std::string& name : mangled) {
    names.indices.push_back(names.functions.size());
    names.functions.push_back({.name = name});
  }
  symbolizer_->demangle(id_, user_, names, code::Wait::briefly);
  Reading reading{Reading::done, kRequestCost};
  with_code([&](RuntimeCode& code) {
    for (std::size_t i = 0; i < mangled.size(); ++i) {
      if (const Function* function = names.of(i)) {
        code.add_demangled(std::move(mangled[i]), function->name);
      } else {
        code.plain_name(mangled[i]);  // This puts it back among those that wait.
        reading.outcome = Reading::under_way;
      }
    }
  });
  return reading;
}

}  // namespace pmc::collect
