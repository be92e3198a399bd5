// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/naming/file_image.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/os/clock.h"
#include "code/stored_file.h"
#include "collect/naming/file_images.h"
#include "collect/process/mapped_file.h"

namespace pmc::collect {

FileImage::FileImage(FileImages& owner, Mapping mapping)
    : NamedCode(owner.symbolizer_->new_id()), owner_(owner.weak_from_this()), mapping_(std::move(mapping)) {}

std::shared_ptr<FileImage> FileImage::current() {
  std::shared_ptr<FileImage> shared = successor();
  return shared ? shared : shared_from_this();
}

bool FileImage::is_being_read(const FileImage& source) const {
  return source.loading_ || (!source.is_settled() && openings_ + source.openings_ > 0);
}

Unwinding FileImage::unwinding() {
  const auto owner = owner_.lock();
  const std::lock_guard lock(owner->mutex_);
  const auto source = current();
  Unwinding found{source->loaded_ || source->is_jit_memory(), source->table_};
  found.settled = loaded_;
  if (!found.known && is_being_read(*source))
    found.coming = {source->user_,
                    source->loading_ ? source->user_busy_since_ : std::max(asked_, source->asked_)};
  return found;
}

FileImage::Progress FileImage::progress() {
  const auto owner = owner_.lock();
  if (!owner) return Progress::failed;
  const std::lock_guard lock(owner->mutex_);
  const auto source = current();
  if (is_being_read(*source)) return Progress::coming;
  if (!source->loaded_) return source->evicted_ ? Progress::evicted : Progress::failed;
  const bool fetching = source->expects_names && os::monotonic_now() < source->fetch_awaited_until_;
  return fetching ? Progress::coming : Progress::ready;
}

std::uint32_t FileImage::user() {
  const auto owner = owner_.lock();
  const std::lock_guard lock(owner->mutex_);
  return current()->user_;
}

void FileImage::prepare(std::span<const std::uint64_t> /*offsets*/) {
  const auto owner = owner_.lock();
  if (current()->ask_after_ != kNever) owner->want(shared_from_this(), mapping_, {});
  if (progress() == Progress::coming && !owner->pending_->holds(*this))
    owner->awaited_.push_back(shared_from_this());
}

Module FileImage::described() const {
  Module module{.kind = mapping_.inode == 0 ? ModuleKind::vdso : ModuleKind::file,
                .identity = identity_,
                .path = process::plain_path(mapping_)};
  module.name = module.path.substr(module.path.rfind('/') + 1);
  if (module.identity.empty() && status_.st_ino != 0) module.identity = code::inode_identity(status_);
  if (module.identity.empty()) {
    module.identity =
        fmt::format("unread:{}:{}:{}", mapping_.device_major, mapping_.device_minor, mapping_.inode);
  }
  return module;
}

Module FileImage::module(const std::string& unnamed_reason) {
  const auto owner = owner_.lock();
  const std::lock_guard lock(owner->mutex_);
  Module module = described();
  module.unnamed_reason = problem_.empty() ? unnamed_reason : problem_;
  if (module.unnamed_reason.empty()) module.unnamed_reason = shared_ ? kFileGone : kFileBlocked;
  return module;
}

std::optional<Module> FileImage::identified() {
  const auto owner = owner_.lock();
  if (!owner) return std::nullopt;
  const std::lock_guard lock(owner->mutex_);
  return identity_.empty() || unreadable_ ? std::nullopt : std::optional(described());
}

std::string FileImage::take_table_to_keep() {
  const auto owner = owner_.lock();
  if (!owner) return {};
  std::unique_lock lock(owner->mutex_);
  const std::shared_ptr<const unwind::Table> table = table_;
  const std::uint64_t recipe = table_recipe_.exchange(0);
  lock.unlock();
  return table && recipe != 0 ? code::pack_table(*table, recipe) : std::string();
}

Module FileImage::pending_module() {
  const auto owner = owner_.lock();
  const std::lock_guard lock(owner->mutex_);
  const auto source = current();
  Module module = source->described();
  // An inode's number alone may come to stand for other contents, whose late frames must not reach this code.
  if (source->identity_.empty() && source->status_.st_ino == 0)
    module.identity += fmt::format(":{}:{}", os::wall_now(), id);
  module.unnamed_reason = kNamesPending;
  module.pending = true;
  return module;
}

FileImage::Answer FileImage::look_up(std::span<const std::uint64_t> offsets, code::Wait wait) {
  const auto owner = owner_.lock();
  std::unique_lock lock(owner->mutex_);
  // Until the file is known not to have changed while it was read, its names are not to be used.
  const code::TableId table = loaded_ ? id : 0;
  lock.unlock();
  std::vector<code::Lookup> lookups;
  lookups.reserve(offsets.size());
  for (const std::uint64_t offset : offsets) lookups.push_back({offset});
  code::Names names = owner->symbolizer_->name(table, lookups, wait);
  Module home = module(names.unnamed_reason);
  return {std::move(home), std::move(names)};
}

Frame FileImage::frame_of(std::uint64_t offset, const Answer& answer, std::size_t lookup,
                          FrameWriter& writer) {
  const std::uint32_t module = writer.add(answer.module);
  const Function* function = answer.names.of(lookup);
  if (function == nullptr) return writer.frame(module, bare_offset(offset, answer.module.name), offset);
  if (expects_names && !function->named) writer.late_names().expect(shared_from_this(), *function);
  return writer.frame(module, *function, offset);
}

std::vector<Frame> FileImage::name(std::span<const std::uint64_t> offsets, FrameWriter& writer) {
  const auto owner = owner_.lock();
  const Progress reached = progress();
  if (reached == Progress::coming || reached == Progress::evicted)
    return owner->pending_->add(shared_from_this(), offsets, writer);

  const auto source = current();
  std::vector<Frame> frames;
  std::vector<std::uint64_t> slow;  // The offsets whose names were not ready in time.
  std::vector<std::size_t> slow_places;
  for (std::size_t at = 0; at < offsets.size(); at += kMostLookups) {
    const auto part = offsets.subspan(at, std::min(kMostLookups, offsets.size() - at));
    const Answer answer = source->look_up(part, owner->demangling_);
    for (std::size_t i = 0; i < part.size(); ++i) {
      const Function* function = answer.names.of(i);
      if (function == nullptr && reached == Progress::ready) {
        slow.push_back(part[i]);
        slow_places.push_back(frames.size());
        frames.emplace_back();
      } else if (function != nullptr && i > 0 && function == answer.names.of(i - 1)) {
        frames.push_back({frames.back().function, part[i]});
      } else {
        frames.push_back(source->frame_of(part[i], answer, i, writer));
      }
    }
  }
  if (slow.empty()) return frames;
  const std::vector<Frame> pending = owner->pending_->add(source, slow, writer);
  for (std::size_t i = 0; i < pending.size(); ++i) frames[slow_places[i]] = pending[i];
  return frames;
}

}  // namespace pmc::collect
