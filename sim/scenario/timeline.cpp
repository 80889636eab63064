#include "scenario/timeline.hpp"

#include "scenario/text.hpp"

namespace sim {
namespace {

enum class Totals { set, leave };

void apply(Machine& machine, const Setting& setting, Totals totals) {
  for (Cell* cell : select_cells(machine, setting)) {
    if (setting.text) *cell = intern(*setting.text);
    if (setting.rate) cell->rate = *setting.rate;
    if (setting.number && (!setting.is_counter || totals == Totals::set)) cell->value = *setting.number;
  }
}

void add_call_rules(Machine& machine, const Changes& changes) {
  for (const CallSetting& call : changes.calls) {
    if (machine.call_rules.size == machine.call_rules.capacity) fail(call.origin, "too many call rules");
    CallRule& rule = machine.call_rules[machine.call_rules.size++] = call.rule;
    rule.targets = select_call_targets(machine, call);
  }
}

void overlay(Machine& machine, const Changes& fault) {
  for (const Setting& setting : fault.settings) apply(machine, setting, Totals::leave);
  add_call_rules(machine, fault);
}

// A fault's totals are steps, taken once each time it starts.
void step_counters(Machine& machine, const Changes& fault, double seconds) {
  for (const Setting& setting : fault.settings) {
    if (!setting.is_counter) continue;
    for (Cell* cell : select_cells(machine, setting)) {
      if (setting.reset) cell->zero(seconds);
      cell->value += setting.number.value_or(0);
    }
  }
}

// Each counter goes on from where it is, at its new rate.
template <const auto& table>
void carry(Record<table>& next, const Record<table>& current, double seconds) {
  for (std::size_t index = 0; index < next.cells.size(); ++index) {
    if (table[index].type != Type::counter && table[index].type != Type::integral) continue;
    Cell& cell = next.cells[index];
    cell.value = current.cells[index].value + (current.cells[index].growth(seconds) - cell.growth(seconds));
  }
}

void carry_counters(Machine& next, const Machine& current, double seconds) {
  const auto carry_each = [&](auto& records, const auto& current_records) {
    for (int index = 0; auto& record : records) carry(record, current_records[index++], seconds);
  };
  carry(next.host, current.host, seconds);
  carry_each(next.gpus, current.gpus);
  carry_each(next.devices, current.devices);
  carry_each(next.ports, current.ports);
  carry_each(next.processes, current.processes);
  for (int gpu = 0; gpu < next.gpus.size; ++gpu) carry_each(next.gpus[gpu].all_links, current.gpus[gpu].all_links);
}

void reset_gpus(Machine& next, const Machine& current, double seconds) {
  const bool reloaded = next.host.is("driver_loaded") && !current.host.is("driver_loaded");
  for (int index = 0; index < next.gpus.size; ++index) {
    Gpu& gpu = next.gpus[index];
    if (reloaded || (gpu.is("reset") && !current.gpus[index].is("reset"))) reset_counters(gpu, seconds);
  }
}

std::vector<Xid> unlogged_xids(Machine& machine, const Changes& fault) {
  std::vector<Xid> xids;
  for (const Setting& setting : fault.settings) {
    if (setting.part != Part::gpu || setting.property != Gpu::Key("xid").index || *setting.number < 1) continue;
    const std::vector<Cell*> cells = select_cells(machine, setting);
    for (Gpu& gpu : machine.gpus) {
      if (std::ranges::count(cells, &gpu["xid"]) == 0) continue;
      xids.push_back({machine.gpus.index_of(gpu), static_cast<unsigned>(*setting.number)});
    }
  }
  return xids;
}

}  // namespace

Timeline::Timeline(Scenario scenario, Shared& shared)
    : scenario_(std::move(scenario)), shared_(shared), active_(scenario_.faults.size()) {
  use_text_pool(shared.texts);
  Machine& machine = *baseline_;
  set_defaults(machine.host);
  machine.host["hostname"] = intern("sim-" + scenario_.name);
  machine.host["uptime"] = {.value = 9.4 * 86400, .rate = 1};
  lay_out(machine, scenario_.slots);
  declare_processes(scenario_.changes);
  for (const Fault& fault : scenario_.faults) declare_processes(fault.changes);

  // Links are selected by what they are wired to, so they come after the GPUs' settings.
  for (const Setting& setting : scenario_.changes.settings) {
    if (setting.part != Part::link) apply(machine, setting, Totals::set);
  }
  wire_links(machine);
  for (const Setting& setting : scenario_.changes.settings) {
    if (setting.part == Part::link) apply(machine, setting, Totals::set);
  }
  add_call_rules(machine, scenario_.changes);

  for (const Fault& fault : scenario_.faults) {
    if (shared.faults.size == shared.faults.capacity) fail(scenario_.name, "too many faults");
    shared.faults[shared.faults.size++].name = intern(fault.name);
    const auto trial = std::make_unique<Machine>(machine);
    overlay(*trial, fault.changes);
    derive(*trial);
  }
  follow_schedule(0);
  publish(wanted(), true);
  confirm();
}

void Timeline::declare_processes(const Changes& changes) {
  auto& processes = baseline_->processes;
  for (const Setting& setting : changes.settings) {
    if (setting.part != Part::process || setting.property != Process::Key("gpus").index) continue;
    const std::string& name = setting.selectors[0];
    const auto named = [&](const Process& process) { return process.text("name") == name; };
    if (name == "all" || std::ranges::any_of(processes, named)) continue;
    if (processes.size == processes.capacity) fail(setting.origin, "too many processes");
    Process& process = processes[processes.size++];
    set_defaults(process);
    process["name"] = intern(name);
    process["cpu_seconds"] = {.value = 30, .rate = 0.97};
  }
}

void Timeline::follow_schedule(double seconds) {
  const auto is_due = [&](std::optional<double> time) { return time && *time > scheduled_until_ && *time <= seconds; };
  // One moment at a time, or a fault that is shorter than a tick would never show.
  for (const Fault& fault : scenario_.faults) {
    if (is_due(fault.start)) seconds = *fault.start;
    if (is_due(fault.stop)) seconds = *fault.stop;
  }
  for (int index = 0; const Fault& fault : scenario_.faults) {
    std::atomic<bool>& wanted = shared_.faults[index++].wanted;
    if (is_due(fault.start)) wanted = true;
    if (is_due(fault.stop)) wanted = false;
  }
  scheduled_until_ = seconds;
}

std::vector<bool> Timeline::wanted() const {
  std::vector<bool> faults;
  for (const FaultSwitch& fault : shared_.faults) faults.push_back(fault.wanted);
  return faults;
}

void Timeline::publish(const std::vector<bool>& wanted, bool first) {
  const auto next = std::make_unique<Machine>(*baseline_);
  for (std::size_t index = 0; index < wanted.size(); ++index) {
    if (wanted[index]) overlay(*next, scenario_.faults[index].changes);
  }
  derive(*next);

  ++shared_.revision;
  const double seconds = first ? 0 : shared_.seconds();
  if (!first) {
    carry_counters(*next, shared_.machine, seconds);
    reset_gpus(*next, shared_.machine, seconds);
  }
  for (std::size_t index = 0; index < wanted.size(); ++index) {
    const Fault& fault = scenario_.faults[index];
    if (!wanted[index]) {
      std::erase_if(active_faults_, [&](const ActiveFault& active) { return active.fault == &fault; });
    }
    if (!wanted[index] || active_[index]) continue;
    step_counters(*next, fault.changes, seconds);
    active_faults_.push_back({&fault, seconds, unlogged_xids(*next, fault.changes)});
  }
  const bool unloaded = shared_.machine.host.is("driver_loaded") && !next->host.is("driver_loaded");
  shared_.machine = *next;
  shared_.clock_step_ns = static_cast<std::int64_t>(std::min(next->host["clock_step"].value, 1e9) * 1e9);
  if (unloaded) ++shared_.driver_unloads;
  ++shared_.revision;
  shared_.news.ring();
  active_ = wanted;
}

bool Timeline::advance() {
  follow_schedule(shared_.seconds());
  const std::vector<bool> faults = wanted();
  if (faults == active_) return false;
  publish(faults, false);
  return true;
}

void Timeline::confirm() {
  for (int index = 0; index < shared_.faults.size; ++index) shared_.faults[index].active = active_[index];
  shared_.news.ring();
}

std::vector<const Changes*> Timeline::active_changes() const {
  std::vector<const Changes*> changes{&scenario_.changes};
  for (std::size_t index = 0; index < active_.size(); ++index) {
    if (active_[index]) changes.push_back(&scenario_.faults[index].changes);
  }
  return changes;
}

}  // namespace sim
