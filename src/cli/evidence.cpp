#include "cli/evidence.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <filesystem>
#include <future>

#include "cli/agent_link.hpp"
#include "cli/commands.hpp"
#include "cli/progress.hpp"
#include "collect/collect.hpp"
#include "collect/copy.hpp"
#include "os/blocks.hpp"
#include "os/file.hpp"
#include "read/scanner.hpp"
#include "read/unpack.hpp"

namespace gpuvet::cli {
namespace {

namespace fs = std::filesystem;

struct File {
  std::string path;
  bool in_folder = false;  // and not named by the user, so it may fail without ending the run
  std::string_view input_name = "stdin";
};

// What one file or archive held.
struct Held {
  std::vector<Contents> files;
  std::map<std::string, os::FileTree> copies;  // of /sys, by their roots
};

void read_member(read::Member& member, Held& held) {
  constexpr size_t largest_in_sysfs = 8192;
  // A bundle's own report quotes the logs beside it.
  if (member.archived && contains(member.path, "/gpuvet-report/")) return;
  if (const auto copied = collect::as_copied(member.path); copied && (member.archived || !member.link.empty())) {
    os::FileTree& copy = held.copies[copied->root];
    if (!member.link.empty()) return copy.add_link(copied->place, member.link);
    std::string text;
    for (std::string_view block;
         copied->wanted && text.size() < largest_in_sysfs && !(block = member.next()).empty();) {
      text += block;
    }
    if (copied->wanted) copy.add_file(copied->place, text.substr(0, largest_in_sysfs));
    return;
  }
  if (!member.link.empty()) return;
  read::Scanner scanner(member.path);
  for (std::string_view block; !scanner.is_binary() && !(block = member.next()).empty();) scanner.feed(block);
  Input& input = held.files.emplace_back(scanner.finish()).input;
  if (!member.damage.empty() && input.formats.empty()) input.problems.clear();
  if (!member.damage.empty()) input.problems.push_back(member.damage);
}

Held read_file(const File& file, std::atomic<uint64_t>& bytes_read) {
  const bool is_stdin = file.path == "-";
  const std::string name = is_stdin ? std::string(file.input_name) : file.path;
  const auto copied = file.in_folder ? collect::as_copied(name) : std::nullopt;
  const auto failure = [&](int cause) {
    return UsageError(fmt::format("cannot read {}: {}", name, std::strerror(cause)));
  };
  Held held;
  std::error_code ignored;
  if (copied && fs::is_symlink(name, ignored)) {
    held.copies[copied->root].add_link(copied->place, fs::read_symlink(name, ignored));
  } else if (copied) {
    const os::Contents contents = copied->wanted ? os::read_file(name, 8192) : os::Contents{.error = ENOENT};
    if (contents) held.copies[copied->root].add_file(copied->place, contents.text);
  } else if (const os::Descriptor source(is_stdin ? ::dup(STDIN_FILENO) : ::open(name.c_str(), O_RDONLY | O_CLOEXEC));
             source) {
    if (::isatty(source.number()) != 0) complain("paste the output, then press Ctrl-D");
    os::Blocks blocks(source.number());
    const auto bytes = [&] {
      const std::string_view block = blocks.next();
      bytes_read += block.size();
      return block;
    };
    try {
      read::unpack(name, bytes, [&](read::Member& member) { read_member(member, held); });
    } catch (const read::TooLarge& error) {
      throw UsageError(fmt::format("{}: {}", name, error.what()));
    } catch (const std::system_error& error) {
      throw failure(error.code().value());
    }
  } else if (file.in_folder) {
    held.files.push_back({{name, {}, {lower(std::strerror(errno))}}});
  } else {
    throw failure(errno);
  }
  return held;
}

void add_files(const std::string& path, std::vector<File>& files) {
  std::error_code ignored;
  if (!fs::is_directory(path, ignored)) return files.push_back({path});
  const auto first = std::ssize(files);
  for (const fs::directory_entry& entry :
       fs::recursive_directory_iterator(path, fs::directory_options::skip_permission_denied)) {
    if (contains(entry.path().string().substr(path.size()), "gpuvet-report/")) {
      continue;  // of a bundle that was unpacked
    }
    if (entry.is_regular_file(ignored) || (entry.is_symlink(ignored) && collect::as_copied(entry.path().string()))) {
      files.push_back({entry.path(), true});
    }
    if (files.size() > read::most_members) {
      throw UsageError(fmt::format("{} is over the limit of {} files", path, read::most_members));
    }
  }
  if (std::ssize(files) == first) throw UsageError(path + " holds no files");
  std::ranges::sort(files.begin() + first, files.end(), {}, &File::path);
}

std::vector<Held> read_files(const std::vector<File>& files) {
  using namespace std::chrono_literals;
  constexpr size_t most_threads = 8;
  std::vector<Held> held(files.size());
  std::atomic<size_t> next = 0;
  std::atomic<uint64_t> bytes_read = 0;
  const auto work = [&] {
    try {
      for (size_t i = 0; (i = next++) < files.size();) held[i] = read_file(files[i], bytes_read);
    } catch (...) {
      next = files.size();
      throw;
    }
  };
  std::vector<std::future<void>> workers(
      std::min({files.size(), most_threads, size_t{std::max(std::thread::hardware_concurrency(), 1U)}}));
  for (auto& worker : workers) worker = std::async(std::launch::async, work);

  Progress progress;
  for (auto& worker : workers) {
    while (worker.wait_for(500ms) != std::future_status::ready) {
      if (bytes_read < 1 << 20) continue;  // it waits for a paste or a slow pipe
      progress.show(fmt::format("Reading file {} of {}: {} MB so far", std::min(next.load(), files.size()),
                                files.size(), bytes_read / 1'000'000));
    }
    worker.get();
  }
  return held;
}

Evidence assemble(std::vector<Held> all) {
  std::vector<Contents> files;
  std::map<std::string, os::FileTree> copies;
  for (Held& held : all) {
    for (auto& [root, copy] : held.copies) copies[root].take(copy);
    std::ranges::move(held.files, std::back_inserter(files));
  }
  for (const auto& [root, copy] : copies) {
    Contents& file = files.emplace_back(Contents{{root + "sys"}});
    if (std::optional<Node> node = collect::read_copy(copy, file.input.path)) {
      file.input.formats = {"sysfs"};
      file.nodes.push_back(std::move(*node));
    } else {
      file.input.problems = {"it has no GPU, adapter or NUMA node"};
    }
  }
  Evidence evidence;
  for (const Contents& file : files) evidence.inputs.push_back(file.input);
  evidence.nodes = join_nodes(std::move(files));
  return evidence;
}

}  // namespace

Evidence collect_here(const Settings& settings) {
  Evidence evidence;
  evidence.nodes.push_back(collect::collect({settings.root, settings.window, complain}));
  return evidence;
}

Evidence this_node(const Settings& settings) {
  std::optional<Evidence> watched = evidence_from_agent(settings);
  return watched ? std::move(*watched) : collect_here(settings);
}

Evidence read_paths(const std::vector<std::string>& paths) {
  std::vector<File> files;
  for (const std::string& path : paths) add_files(path, files);
  return assemble(read_files(files));
}

Evidence read_upload() {
  std::atomic<uint64_t> bytes_read = 0;
  std::vector<Held> held;
  held.push_back(read_file({"-", false, "upload"}, bytes_read));
  return assemble(std::move(held));
}

Evidence with_baseline(Evidence evidence, const Settings& settings) {
  if (!settings.baseline) return evidence;
  Evidence earlier = read_paths({*settings.baseline});
  if (earlier.nodes.empty()) {
    throw UsageError(fmt::format("cannot use the baseline {}: {}", *settings.baseline,
                                 earlier.inputs.empty() || earlier.inputs[0].problems.empty()
                                     ? "it holds nothing to compare"
                                     : earlier.inputs[0].problems.at(0)));
  }
  evidence.baselines = std::move(earlier.nodes);
  for (Node& node : evidence.nodes) {
    if (const Node* baseline = evidence.baseline_of(node)) add_earlier_counters(node, *baseline);
  }
  return evidence;
}

}  // namespace gpuvet::cli
