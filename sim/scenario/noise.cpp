// Which values `host.noise` moves, and how far.
#include "scenario/scenario.hpp"

namespace sim {
namespace {

class Shaker {
 public:
  explicit Shaker(double noise) : noise_(noise) {}

  // Streams are numbered in the order of these calls, which no fault changes.
  void shake(Cell& cell, double scale = 1) {
    cell.noise = static_cast<float>(noise_ * scale);
    cell.stream = ++streams_;
  }

 private:
  double noise_;
  std::uint32_t streams_ = 0;
};

void shake_gpu(Shaker& shaker, Gpu& gpu) {
  // Load is steadier than traffic.
  constexpr double load_scale = 1.0 / 3;
  shaker.shake(gpu["temperature"], 10);
  shaker.shake(gpu["memory_temperature"], 7);
  shaker.shake(gpu["power_w"], gpu["power_w"].value * load_scale);
  shaker.shake(gpu["utilization"], gpu["utilization"].value * load_scale);
  shaker.shake(gpu["sm_clock"], gpu.is("utilization") ? gpu["sm_clock"].value / 5 : 0);
  shaker.shake(gpu["energy_mj"], load_scale);
  for (const Activity& activity : activities) shaker.shake(gpu[activity.integral], load_scale);
  shaker.shake(gpu["pcie_tx_bytes"]);
  shaker.shake(gpu["pcie_rx_bytes"]);
  for (Link& link : gpu.links()) {
    shaker.shake(link["tx_bytes"]);
    shaker.shake(link["rx_bytes"]);
  }
}

}  // namespace

void add_noise(Machine& machine) {
  const double noise = machine.host["noise"].value;
  // Any more, and a counter could run backwards.
  if (noise < 0 || noise > 1) fail("host.noise", "expected a share from 0 to 1");
  Shaker shaker(noise);
  for (Gpu& gpu : machine.gpus) shake_gpu(shaker, gpu);
  for (Port& port : machine.ports) {
    for (const Port::Key key : port_traffic) shaker.shake(port[key]);
  }
}

}  // namespace sim
