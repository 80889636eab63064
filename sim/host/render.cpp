#include "host/render.hpp"

#include <fmt/format.h>

#include "scenario/text.hpp"

namespace sim {
namespace {

void override_file(const Machine& machine, const FileSetting& setting, Tree& tree) {
  const std::string path = tree.resolve(fill_placeholders(machine, setting.path));
  if (path.empty()) fail(setting.origin, "the path leaves the host tree");
  if (setting.remove || setting.content || setting.link) tree.remove(path);
  if (setting.content) tree.file(path, fill_placeholders(machine, *setting.content));
  if (setting.link) tree.entries[path] = {Entry::Kind::link, *setting.link};
  if (!setting.mode) return;
  if (!tree.entries.contains(path)) fail(setting.origin, "there is no such file in the host tree");
  tree.entries[path].mode = *setting.mode;
}

}  // namespace

std::string fill_placeholders(const Machine& machine, std::string text) {
  if (text.find('{') == std::string::npos) return text;
  const auto fill = [&](std::string_view name, std::string_view suffix, std::string_view value) {
    replace_all(text, fmt::format("{{{}{}}}", name, suffix), value);
  };
  for (const PciDevice& device : machine.devices) {
    const std::string_view label = device.text("label"), address = device.text("address");
    if (label.empty()) continue;
    fill(label, "", address);
    fill(label, ".xid", address.substr(0, address.find('.')));
    fill(label, ".short", address.substr(address.find(':') + 1));
    if (const PciDevice* port = machine.parent_of(device)) fill(label, "-port", port->text("address"));
    if (device.number("gpu") >= 0) fill(label, ".uuid", machine.gpus[device.number("gpu")].text("uuid"));
  }
  for (const Process& process : machine.processes) {
    fill(process.text("name"), ".pid", std::to_string(process.number("pid")));
  }
  return text;
}

Tree render_host(const Machine& machine, const Timeline& timeline) {
  Tree tree;
  render_system(machine, tree);
  render_pci(machine, tree);
  render_rdma(machine, tree);
  render_processes(machine, tree);
  if (machine.host.is("kmsg")) {
    tree.entries["dev/kmsg"] = {Entry::Kind::log, "", root_only_mode(machine)};
  }
  if (!machine.host.is("sysfs")) tree.remove("sys");
  for (const Changes* changes : timeline.active_changes()) {
    for (const FileSetting& setting : changes->files) override_file(machine, setting, tree);
  }
  return tree;
}

}  // namespace sim
