#include "host/tree.hpp"

#include <sys/stat.h>

#include <system_error>
#include <vector>

namespace sim {
namespace {

namespace fs = std::filesystem;

bool holds(const Tree& tree, const std::string& folder) {
  const auto first = tree.entries.lower_bound(folder + "/");
  return tree.entries.contains(folder) || (first != tree.entries.end() && first->first.starts_with(folder + "/"));
}

}  // namespace

Entry& Tree::file(const std::string& path, std::string content) {
  return entries[path] = {Entry::Kind::file, std::move(content)};
}

void Tree::line(const std::string& path, std::string_view text) { file(path, std::string(text) + '\n'); }

void Tree::changing(const std::string& path, bool moves, std::function<std::string(double)> content_at) {
  Entry& entry = file(path, moves ? "" : content_at(0));
  if (moves) entry.content_at = std::move(content_at);
}

void Tree::folder(const std::string& path) { entries[path] = {Entry::Kind::folder}; }

void Tree::link(const std::string& path, const std::string& target_in_tree) {
  // As in sysfs, the link ends in its target's name even when the target is one of its own ancestors.
  const fs::path target(target_in_tree);
  const fs::path folder = target.parent_path().lexically_relative(fs::path(path).parent_path());
  entries[path] = {Entry::Kind::link, (folder / target.filename()).lexically_normal()};
}

void Tree::remove(const std::string& path) {
  std::erase_if(entries, [&](const auto& entry) { return entry.first == path || entry.first.starts_with(path + "/"); });
}

std::string Tree::resolve(const std::string& path) const {
  fs::path resolved;
  for (const fs::path& component : fs::path(path).relative_path()) {
    for (int hops = 0;; ++hops) {
      const auto found = entries.find(resolved);
      if (found == entries.end() || found->second.kind != Entry::Kind::link) break;
      if (hops > 8) return "";
      resolved = (resolved.parent_path() / found->second.content).lexically_normal();
    }
    resolved = (resolved / component).lexically_normal();
    if (!resolved.has_filename()) resolved = resolved.parent_path();
    if (resolved.empty() || resolved.is_absolute() || *resolved.begin() == ".." || resolved == ".") return "";
  }
  return resolved;
}

TreeWriter::TreeWriter(fs::path root, fs::path scratch, fs::path log)
    : root_(std::move(root)), scratch_(std::move(scratch)), log_(std::move(log)) {}

void TreeWriter::make(const fs::path& path, const Entry& entry) const {
  switch (entry.kind) {
    case Entry::Kind::folder: fs::create_directory(path); break;
    case Entry::Kind::link: fs::create_symlink(entry.content, path); break;
    case Entry::Kind::file: DiskFile::create(path, entry.content, entry.mode); break;
    case Entry::Kind::log: chmod(log_.c_str(), entry.mode); fs::create_hard_link(log_, path);
  }
}

bool TreeWriter::update_in_place(const std::string& path, const Entry& old, const Entry& entry) const {
  if (old.kind != entry.kind) return false;
  if (entry.kind == Entry::Kind::log) return chmod(log_.c_str(), entry.mode) == 0;
  const fs::path target = root_ / path;
  if (entry.kind != Entry::Kind::file || !fs::is_regular_file(fs::symlink_status(target))) return false;
  const DiskFile file(target);
  if (!file) return false;
  if (old.mode != entry.mode) chmod(target.c_str(), entry.mode);
  file.rewrite(entry.content);
  return true;
}

void TreeWriter::replace(const std::string& path, const Entry& entry) const {
  make(scratch_, entry);
  std::error_code gone;  // The command may have deleted part of the tree itself.
  fs::rename(scratch_, root_ / path, gone);
  if (gone) fs::remove(scratch_);
}

void TreeWriter::erase(const std::string& path, const Tree& next) const {
  fs::path topmost = path;
  while (topmost.has_parent_path() && !holds(next, topmost.parent_path())) topmost = topmost.parent_path();
  fs::remove_all(root_ / topmost);
}

void TreeWriter::remove_missing(const Tree& next) const {
  std::vector<std::string> missing;
  for (const auto& [path, entry] : written_.entries) {
    if (next.entries.contains(path)) continue;
    missing.push_back(path);
    if (entry.kind != Entry::Kind::file) continue;
    if (const DiskFile file(root_ / path); file) file.clear();
  }
  for (const std::string& path : missing) erase(path, next);
}

void TreeWriter::write(Tree tree, double seconds) {
  const bool has_readers = !written_.entries.empty();
  moving_.clear();
  remove_missing(tree);
  fs::path last_folder;
  for (auto& [path, entry] : tree.entries) {
    if (entry.content_at) entry.content = entry.content_at(seconds);
    const auto found = written_.entries.find(path);
    const Entry* old = found == written_.entries.end() ? nullptr : &found->second;
    if (old && old->kind == entry.kind && old->content == entry.content && old->mode == entry.mode) continue;
    if (old && update_in_place(path, *old, entry)) continue;

    const fs::path target = root_ / path;
    if (target.parent_path() != last_folder) fs::create_directories(last_folder = target.parent_path());
    if (has_readers) {
      replace(path, entry);
    } else {
      make(target, entry);
    }
  }
  written_ = std::move(tree);
  for (auto& [path, entry] : written_.entries) {
    if (!entry.content_at || moving_.emplace_back(entry, root_ / path).file) continue;
    if (errno == EMFILE) throw std::system_error(errno, std::generic_category(), path);
    moving_.pop_back();
  }
}

void TreeWriter::refresh(double seconds) {
  for (auto& [entry, file] : moving_) {
    std::string content = entry.content_at(seconds);
    if (content == entry.content) continue;
    entry.content = std::move(content);
    file.rewrite(entry.content);
  }
}

}  // namespace sim
