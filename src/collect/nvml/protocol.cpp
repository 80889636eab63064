#include "collect/nvml/protocol.hpp"

#include "wire/wire.hpp"

namespace gpuvet::nvml {

void pack_samples(const Gpu& gpu, State listed, const std::vector<Process>& processes, collect::Packer& packer) {
  packer.message([&] {
    packer.put('s');
    packer.put(*gpu.index);
    packer.put(gpu.access);
    packer.put(gpu.signals.samples.back());
    packer.put(gpu.links.size());
    for (const NvLink& link : gpu.links) packer.put(link.signals.samples.back());
    packer.put(listed);
    packer.put(processes.size());
    for (const Process& process : processes) packer.put(process.pid);
  });
}

Node read_piece(std::string_view message) {
  collect::Unpacker from(message);
  if (from.take<char>() == '{') return wire::decode(message);
  Node piece;
  Gpu& gpu = piece.gpus.emplace_back(Gpu{.index = from.take<int>(), .access = from.take<Access>()});
  gpu.signals.samples.push_back(from.sample<Scope::gpu>());
  gpu.links.resize(from.take<size_t>());
  for (int index = 0; NvLink & link : gpu.links) {
    link.index = index++;
    link.signals.samples.push_back(from.sample<Scope::link>());
  }
  piece.seen.processes = from.take<State>();
  piece.processes.resize(from.take<size_t>());
  for (Process& process : piece.processes) {
    process.pid = from.take<int>();
    process.gpus.insert(*gpu.index);
  }
  return piece;
}

}  // namespace gpuvet::nvml
