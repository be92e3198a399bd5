// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/lines/source_paths.h"

#include <gelf.h>

#include <cstdlib>
#include <filesystem>

#include "base/text/path_ends.h"
#include "symbolizer/lines/dwarf_file.h"

namespace pmc::lines {
namespace {

/// libdw has unpacked the debug sections of the file that it opened.
std::string_view section_bytes(Elf* elf, std::string_view ending) {
  std::size_t names = 0;
  if (elf_getshdrstrndx(elf, &names) != 0) return {};
  for (Elf_Scn* section = elf_nextscn(elf, nullptr); section != nullptr;
       section = elf_nextscn(elf, section)) {
    GElf_Shdr header;
    const char* name =
        gelf_getshdr(section, &header) == nullptr ? nullptr : elf_strptr(elf, names, header.sh_name);
    if (name == nullptr || !std::string_view(name).ends_with(ending)) continue;
    const Elf_Data* data = elf_getdata(section, nullptr);
    if (data != nullptr && data->d_buf != nullptr)
      return {static_cast<const char*>(data->d_buf), data->d_size};
  }
  return {};
}

std::string_view base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

std::string path_under(std::string_view folder, std::string_view path) {
  return path.starts_with('/') || folder.empty() ? std::string(path)
                                                 : std::string(folder) + "/" + std::string(path);
}

/// Empty if there is no such file. In a worker, realpath() is the only way to ask.
std::string real_path(const std::string& path) {
  const std::unique_ptr<char, void (*)(void*)> real(realpath(path.c_str(), nullptr), free);
  return real ? real.get() : "";
}

/// Without "." and "..". Where ".." follows a link, as in Clang's "/bin/../lib", only the disk can tell.
std::string without_detours(const std::string& path) {
  namespace fs = std::filesystem;
  const std::size_t last = path.rfind("/../");
  const fs::path plain = fs::path(path).lexically_normal();
  if (last == std::string::npos || !path.starts_with('/')) return plain;
  const std::string real = real_path(path);
  if (real.empty() || real == real_path(plain)) return plain;
  const fs::path front = real_path(path.substr(0, last + 3));
  return front.empty() ? plain : (front / path.substr(last + 4)).lexically_normal();
}

}  // namespace

SourcePaths::SourcePaths(Dwarf* dwarf) : dwarf_(dwarf) {
  Elf* elf = dwarf_getelf(dwarf);
  sections_ = {section_bytes(elf, "debug_line"), section_bytes(elf, "debug_line_str"),
               section_bytes(elf, "debug_str")};
}

const std::string& SourcePaths::resolve(const Spelling& spelling) {
  const auto [found, added] = resolved_.try_emplace(spelling);
  const auto [home, folder, name] = spelling;
  if (!added || name.empty()) return found->second;
  const std::string path = path_under(folder, name);
  const bool rooted = path.starts_with(std::string(home) + "/");
  return found->second = without_detours(rooted ? path : path_under(home, path));
}

const std::string& SourcePaths::whole(Dwarf_Die* unit, const char* file) {
  return resolve({text_attribute(unit, DW_AT_comp_dir), "", file == nullptr ? "" : file});
}

const std::string& SourcePaths::whole(Dwarf_Die* entry, unsigned attribute) {
  Dwarf_Attribute found;
  Dwarf_Word index = 0;
  Dwarf_Die unit;
  Dwarf_Files* files = nullptr;
  // The number is one of the unit that has the attribute, which after LTO is not the entry's own.
  if (dwarf_formudata(dwarf_attr_integrate(entry, attribute, &found), &index) != 0 ||
      dwarf_cu_die(found.cu, &unit, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr) == nullptr) {
    return resolve({});
  }
  // A split unit may have no table of its own.
  std::uint8_t type = 0;
  Dwarf_Die skeleton{};
  dwarf_cu_info(found.cu, nullptr, &type, nullptr, &skeleton, nullptr, nullptr, nullptr);
  if (type == DW_UT_split_compile && skeleton.addr != nullptr) unit = skeleton;
  if (dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return resolve({});
  return whole(&unit, dwarf_filesrc(files, index, nullptr, nullptr));
}

Line SourcePaths::line(const std::string& path, std::uint64_t number) {
  if (path.empty()) return {};
  return {path, static_cast<std::uint32_t>(number), std::string(text::shortest_end(path, namesakes(path)))};
}

std::vector<FileEntry> SourcePaths::files_of(Dwarf_Die* unit) const {
  const std::optional<Dwarf_Word> offset = number_attribute(unit, DW_AT_stmt_list);
  return offset ? read_file_table(sections_, *offset) : std::vector<FileEntry>();
}

void SourcePaths::list_files() {
  listed_ = true;
  Dwarf_Die entry;
  for (Dwarf_CU* unit = nullptr;
       dwarf_get_units(dwarf_, unit, &unit, nullptr, nullptr, &entry, nullptr) == 0;) {
    // Type units and partial units borrow the table of a whole one, without its folder.
    const int tag = entry.addr == nullptr ? 0 : dwarf_tag(&entry);
    if (tag != DW_TAG_compile_unit && tag != DW_TAG_skeleton_unit) continue;
    const std::string_view home = text_attribute(&entry, DW_AT_comp_dir);
    for (const FileEntry& file : files_of(&entry)) {
      spellings_[base_name(file.name)].emplace(file.folder.starts_with('/') ? "" : home, file.folder,
                                               file.name);
    }
  }
}

const std::vector<std::string>& SourcePaths::namesakes(const std::string& path) {
  const std::string_view name = base_name(path);
  if (const auto known = namesakes_.find(name); known != namesakes_.end()) return known->second;
  if (!listed_) list_files();
  std::set<std::string> paths;
  if (const auto listed = spellings_.find(name); listed != spellings_.end()) {
    for (const Spelling& spelling : listed->second) paths.insert(resolve(spelling));
  }
  return namesakes_[std::string(name)] = {paths.begin(), paths.end()};
}

std::string SourcePaths::md5(Dwarf_Die* unit, const std::string& path) {
  const std::string_view home = text_attribute(unit, DW_AT_comp_dir);
  for (const FileEntry& file : files_of(unit)) {
    if (!file.md5.empty() && base_name(file.name) == base_name(path) &&
        resolve({home, file.folder, file.name}) == path) {
      return std::string(file.md5);
    }
  }
  return "";
}

}  // namespace pmc::lines
