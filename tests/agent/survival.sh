# shellcheck shell=bash disable=SC2154
# What the agent must live through.

down='fault.down = { start = "demand", link.2.5.state = 0 }'
source_is() { agent_has ".sources[] | select(.name == \"$1\") | $2"; }

test_a_crashing_call_is_skipped() {
  machine nvml-crash 'fault.crash.start = "demand"'
  start_agent
  fault crash start
  soon report_has 'any(.findings[]; .rule == "driver.crash")'
  soon metric_is 'gpuvet_gpu_utilization_ratio{gpu="5"' ''
  is "$(metric gpuvet_gpu_temperature_celsius | wc -l)" 8
  after_seconds 2
  recorded opened 0
}

test_a_driver_that_hangs_from_the_start_piles_up_no_children() {
  machine h100-driver-hang
  start_agent
  soon open_are "gpu.unresponsive warning"
  children=$(pgrep -P "$agent" gpuvet-nvml)
  calls=$(gpuvet-sim calls)
  after_seconds 3
  exits 1 gpuvet check
  is "$(pgrep -P "$agent" gpuvet-nvml)" "$children"
  is "$(gpuvet-sim calls)" "$calls"
  gpuvet pause
  not pgrep -P "$agent" gpuvet-nvml
}

test_a_driver_reload() {
  machine h100 'link.2.5.flit_crc = 5000
    fault.out = { start = "demand", host.driver_loaded = false }
    fault.xid = { start = "demand", gpu.1.xid = 62 }'
  start_agent --open-after 1m
  fault out start
  soon metric_is gpuvet_gpu_temperature_celsius ''
  fault out stop
  soon metric_is 'gpuvet_link_flit_crc_errors_total{gpu="2".*link="5"' 0
  soon report_has '.verdict == "clean"'
  fault xid start
  soon metric_is gpuvet_xid_events_total 1
  recorded opened 0
}

test_counters_that_reset_or_wrap_are_no_errors() {
  machine h100 'link.2.5.flit_crc = 5000
    gpu.2.dram_corrected = 900
    gpu.3.pcie_replays = 4294967295
    port.mlx5_3.symbol_error = 900
    fault.reset = { start = "demand", gpu.2.reset = true, gpu.3.pcie_replays = 2, port.mlx5_3.symbol_error = { reset = true } }'
  start_agent
  fault reset start
  soon metric_is 'gpuvet_gpu_pcie_replays_total{gpu="3"' 1
  after_seconds 4
  recorded opened 0
}

test_a_pending_reset_is_not_blocked() {
  speed=20 machine a100 'fault.pending.gpu.2.remap_pending = true'
  speed=20 start_agent
  starts() { gpuvet-sim calls | awk '$1 == "nvmlInit_v2" { print $2 }'; }
  soon open_are "memory.remap-pending warning"
  report_has '.findings[0].fix.commands | .[0] == "sudo gpuvet pause" and .[-1] == "sudo gpuvet resume"'
  first=$(starts)
  sleep 130
  holds ". - $first | . >= 2 and . <= 3" starts
  soon holds '. == 0' gpuvet-sim clients
  fault pending stop
  speed=20 soon open_are
  soon holds '. == 1' gpuvet-sim clients
}

test_a_clock_step_loses_and_raises_nothing() {
  machine h100 "$down"'
    fault.ahead = { start = "demand", host.clock_step = 100000000 }
    fault.back = { start = "demand", host.clock_step = -86400 }'
  start_agent --clear-after 1h
  fault down start
  soon open_are "nvlink.down critical"
  fault down stop
  for step in ahead back; do
    fault $step start
    after_seconds 2
    answers 200 /healthz
    open_are "nvlink.down critical"
    exits 0 gpuvet check
    exits 0 gpuvet check --at now
    fault $step stop
  done
  recorded opened 1
}

test_a_storm_of_xids_is_counted_exactly() {
  machine h100 "$down"'
    fault.storm = { start = "demand", log_per_second = 10000, log_count = 40000, log = ["NVRM: Xid (PCI:{gpu1.xid}): 13, pid={rank1.pid}, name=python3, Graphics Exception"] }'
  start_agent
  fault storm start
  fault down start
  soon open_are "nvlink.down critical" "workload.fault warning"
  answers 200 /healthz
  soon metric_is gpuvet_xid_events_total 40000
  after_seconds 2
  metric_is gpuvet_xid_events_total 40000
  history_has 'map(select(.code == 13) | .count) == [40000]'
}

test_a_kill_in_a_storm_counts_nothing_twice() {
  machine h100 'fault.storm = { start = "demand", log_per_second = 5000, log_count = 20000, log = ["NVRM: Xid (PCI:{gpu1.xid}): 13, pid=7, name=python3, Graphics Exception"] }'
  start_agent
  fault storm start
  soon holds '. > 6000' metric gpuvet_xid_events_total
  kill_agent
  start_agent
  soon metric_is gpuvet_xid_events_total 20000
  after_seconds 2
  metric_is gpuvet_xid_events_total 20000
  history_has 'map(select(.code == 13) | .count) | add == 20000'
}

test_a_kill_loses_no_finding_and_few_samples() {
  machine h100 "$down"
  start_agent
  after_seconds 10
  fault down start
  soon open_are "nvlink.down critical"
  opened=$(api report | jq .findings[0].life.opened)
  killed=$(date +%s)
  kill_agent
  soon holds '. == 0' gpuvet-sim clients
  recorded opened 1
  start_agent
  report_has ".findings[0].life.opened == $opened"
  holds ".series[0].points[-1][0] > $killed - 10" api "series?signal=power&device=0&until=$killed"
}

test_a_full_disk() {
  machine h100 "$down"
  start_agent
  prlimit --pid "$agent" --fsize=4096:
  fault down start
  soon source_is history '.ok | not'
  open_are "nvlink.down critical"
  answers 200 /healthz
  prlimit --pid "$agent" --fsize=unlimited:
  soon source_is history .ok
  stop_agent
  recorded opened 1
}

test_a_damaged_database_is_set_aside() {
  machine h100
  start_agent
  stop_agent
  dd if=/dev/urandom of=state/agent/history.db bs=1024 count=8 conv=notrunc status=none
  cp state/agent/history.db damaged
  exits 3 gpuvet history
  start_agent
  cmp damaged state/agent/history.db.damaged-*Z
  soon history_has 'any(.title | test("damaged"))'
}

test_dead_receivers_hold_up_nothing() {
  machine h100 "$down"
  start_agent
  dead=$url
  stop_agent
  start_agent --webhook "$dead/secret-path" --alertmanager "$dead" --otlp "$dead"
  fault down start
  soon agent_has '[.sources[] | select(.ok | not) | .name] | sort == ["alertmanager", "otlp", "webhook"]'
  answers 200 /healthz
  gpuvet status >shown
  stop_agent
  not grep -q secret-path agent.log shown
}

test_a_slow_driver_stretches_intervals_but_not_that_of_link_state() {
  machine h100 'host.delay_us = 1000'
  start_agent
  soon source_is nvlink-counters '.interval > 1'
  soon source_is nvlink '.interval == 1'
  soon agent_has '[.sources[] | select(.interval > 0) | .seconds / .interval] | add <= 0.1'
}

test_link_state_and_errors_are_read_every_ten_seconds_whatever_the_budget() {
  machine h100 'host.delay_us = 1000'
  start_agent --budget 0.01
  soon agent_has '[.sources[] | select(.name | test("^(nvlink|gpu$|port|pci$)")) | .interval] | max == 10'
}

test_a_machine_without_gpus() {
  machine no-gpu
  start_agent
  report_has '.verdict == "unknown"'
  answers 200 /healthz
}

test_a_port_that_goes_down_and_an_adapter_that_goes_away() {
  machine h100 'fault.down = { start = "demand", port.mlx5_3 = { state = "1: DOWN", phys_state = "2: Polling" } }
    fault.gone = { start = "demand", pci.mlx5_5.present = false }'
  start_agent
  fault down start
  soon open_are "net.port-down critical"
  fault down stop
  soon open_are
  fault gone start
  soon report_has 'any(.findings[]; .rule == "net.port-down")'
  metric_is 'gpuvet_port_state{adapter="mlx5_5"' ''
  fault gone stop
  soon metric_is 'gpuvet_port_state{adapter="mlx5_5"' 4
  soon open_are
}

test_calls_that_are_slow_now_and_then_are_no_fault() {
  machine h100 'fault.slow = { start = "demand", call.3.UtilizationRates = { delay_ms = 1000 } }'
  start_agent --open-after 3s
  for _ in 1 2 3; do
    fault slow start
    sleep 1.2
    fault slow stop
    after_seconds 2
  done
  recorded opened 0
  metric_is 'gpuvet_gpu_up{gpu="3"' 1
}

test_it_does_not_rest_under_a_job_that_it_cannot_see() {
  machine h100 'gpu.2.remap_pending = true
    host.host_pids = false'
  start_agent
  source_is nvlink '.interval == 1'
}
