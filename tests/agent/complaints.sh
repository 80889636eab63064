# shellcheck shell=bash disable=SC2154
# What users of other GPU monitors have complained of.

down='fault.down = { start = "demand", link.2.0-1.state = 0 }'
xid() { echo "fault.$1 = { start = \"demand\", log = [\"NVRM: Xid (PCI:{gpu$2.xid}): $3\"] ${4:-} }"; }
children() { pgrep -c -P "$agent" gpuvet-nvml || true; }

# A child has its name by the time that it gives readings.
signal_children() {
  soon not metric_is gpuvet_link_state ''
  soon not metric_is gpuvet_port_state ''
  pkill "-$1" -P "$agent" gpuvet-
}

test_links_that_train_after_a_reboot_raise_nothing() {
  machine h100 'host.uptime = 40
    fault.training = { link.all.all.state = 0, host.fabric_manager = false, port.rail.state = "2: INIT" }
    fault.later = { start = "demand", host.uptime = 400 }'
  start_agent
  after_seconds 3
  recorded opened 0
  report_has '.coverage[] | select(.rule == "nvlink.down") | .state == "unknown"'
  fault later start
  soon report_has 'any(.findings[]; .rule == "nvlink.down" and .severity == "critical")'
}

stays_quiet() {
  start_agent
  soon agent_has .baseline_learned
  after_seconds 3
  recorded opened 0
  report_has '.verdict == "clean"'
}
test_bridged_pairs_with_spare_links_are_healthy() { on h100-nvl-pairs '' stays_quiet; }
test_unbridged_cards_are_healthy() { on pcie-only '' stays_quiet; }
test_an_idle_tray_without_imex_is_healthy() { on gb200 '' stays_quiet; }
test_a_noisy_job_with_unused_ports_is_healthy() { on h100-noisy '' stays_quiet; }
test_a_cube_mesh_is_healthy() { on v100-mesh '' stays_quiet; }
test_pods_on_blackwell_are_healthy() { on b200 '' stays_quiet; }
test_mig_is_healthy() { on mig '' stays_quiet; }
test_a_vm_is_healthy() { on vm '' stays_quiet; }

test_a_rule_can_be_watched_without_alerting() {
  machine h100 "$down"
  start_agent
  gpuvet silence nvlink.down --for 30d
  fault down start
  soon report_has '.findings[0] | .rule == "nvlink.down" and .life.silenced and (.page | not)'
  is "$(metric 'gpuvet_finding.*state="silenced"')" 1
}

test_an_application_fault_is_the_jobs_and_ends_with_it() {
  machine h100 "$(xid fault 1 '31, pid={rank1.pid}, name=python3, Ch 00000008, MMU Fault')
    fault.exit = { start = \"demand\", process.rank1.running = false }"
  start_agent --clear-after 1h
  fault fault start
  soon open_are "workload.fault warning"
  report_has '.verdict == "code" and (.findings[0].page | not)'
  fault exit start
  soon open_are
}

test_its_own_time_out_is_unknown_and_names_the_call() {
  machine h100 'fault.hang = { start = "demand", call.all.all = "hang" }'
  start_agent
  fault hang start
  soon open_are "gpu.unresponsive warning"
  report_has '.findings[0].evidence[0] | test("nvml.* had not returned")'
  answers 503 /healthz
  fault hang stop
  soon answers 200 /healthz
  soon open_are
}

test_an_xid_can_be_acknowledged_until_it_repeats() {
  machine a100 "$(xid first 1 '62, halted')
    $(xid again 1 '62, halted')"
  start_agent
  fault first start
  soon open_are "gpu.xid critical"
  gpuvet ack gpu.xid --note 'ticket 7'
  report_has '.verdict == "clean" and .findings[0].acknowledged.note == "ticket 7"'
  exits 0 gpuvet check
  fault again start
  soon report_has '.verdict == "hardware"'
}

test_a_flood_of_corrected_errors_is_found_through_a_slow_driver() {
  machine h100 'fault.flood = { start = "demand", gpu.3.dram_corrected = { rate = 17700 }, call.3.MemoryErrorCounter = { delay_ms = 200 } }'
  start_agent
  fault flood start
  soon open_are "memory.correctable-rate warning"
  soon agent_has '.sources[] | select(.name == "gpu") | .interval > 1 and .seconds > 0.3'
}

test_a_wedged_gpu_costs_one_child_and_spares_the_rest() {
  machine h100 'fault.hang = { start = "demand", call.3.all = "hang" }'
  start_agent
  fault hang start
  soon open_are "gpu.unresponsive critical"
  after_seconds 4
  is "$(children)" 2
  metric_is 'gpuvet_gpu_up{gpu="3"' 0
  is "$(metric gpuvet_gpu_temperature_celsius | wc -l)" 7
  fault hang stop
  soon metric_is 'gpuvet_gpu_up{gpu="3"' 1
  soon open_are
  is "$(children)" 1
}

test_a_lost_gpu_has_a_metric_and_is_one_incident() {
  machine gpu-lost 'fault.lost.start = "demand"'
  start_agent
  fault lost start
  soon metric_is 'gpuvet_gpu_up{gpu="3",uuid="GPU-' 0
  after_seconds 4
  metric_is gpuvet_node_pci_gpus 7
  report_has '.findings[0].rule == "gpu.lost" and (.findings | map(.incident) | unique | length) == 1'
  history_has 'map(select(.kind == "opened" and .rule == "gpu.lost")) | length == 1'
  recorded cleared 0
}

test_stale_values_are_withdrawn_and_health_fails() {
  machine h100
  start_agent
  signal_children STOP
  soon metric_is gpuvet_link_state ''
  soon metric_is gpuvet_port_state ''
  answers 503 /healthz
  metric_is 'gpuvet_source_success{source="nvlink"' 0
  holds '. > 4' metric 'gpuvet_source_age_seconds{source="nvlink"'
  exits 3 gpuvet check
  pkill -CONT -P "$agent" gpuvet-
  soon answers 200 /healthz
  recorded opened 0
}

test_an_xid_has_a_counter_a_time_and_a_state_that_ends() {
  machine h100 "$(xid first 2 '119, Timeout waiting for RPC from GSP' ', gpu.2.recovery_action = 1')
    $(xid again 2 '119, Timeout waiting for RPC from GSP')"
  start_agent
  metric_is 'gpuvet_gpu_xids_total{gpu="2"' 0
  fault first start
  fault again start
  soon metric_is 'gpuvet_xid_events_total.*xid="119"' 2
  holds ". > $(date +%s) - 60" metric gpuvet_xid_last_seen_timestamp_seconds
  soon metric_is 'gpuvet_finding{rule="gpu.xid",severity="critical"' 1
  fault first stop
  soon metric_is 'gpuvet_finding.*severity="critical"' ''
  metric_is 'gpuvet_xid_events_total.*xid="119"' 2
}

test_xids_from_either_source_count_once_across_restarts() {
  machine h100 "log = [\"[90] NVRM: Xid (PCI:{gpu0.xid}): 62, at boot\"]
    $(xid both 1 '62, halted')
    $(xid meanwhile 1 '62, halted')
    fault.nvml = { start = \"demand\", gpu.2.xid = 62 }"
  start_agent
  fault both start
  fault nvml start
  soon agent_has '.xids | map(.count) == [1, 1, 1]'
  after_seconds 1
  kill_agent
  fault meanwhile start
  start_agent
  agent_has '.xids | map(.count) == [1, 2, 1]'
  history_has 'map(select(.code == 62) | .count) | add == 4'
}

test_an_xid_that_only_the_log_has_is_counted() {
  machine h100 "host.nvml_events = false
    $(xid logged 1 '62, halted')"
  start_agent
  fault logged start
  soon metric_is 'gpuvet_xid_events_total.*xid="62"' 1
  metric_is 'gpuvet_source_success{source="nvml-events"' 0
}

test_an_old_xid_is_not_replayed_on_a_recovered_node() {
  machine h100 'log = ["NVRM: Xid (PCI:{gpu0.xid}): 79, GPU has fallen off the bus."]'
  start_agent
  after_seconds 1
  gpuvet pause
  stop_agent
  start_agent
  after_seconds 2
  recorded opened 0
}

test_a_dead_fabric_manager_is_found() {
  machine h100 'fault.dead = { start = "demand", host.fabric_manager = false }'
  start_agent
  fault dead start
  soon report_has '.findings[0] | .rule == "nvswitch.fabric-manager" and .severity == "critical" and .page'
}

test_every_link_down_from_the_start_is_found() {
  machine h100 'link.all.all.state = 0'
  start_agent
  soon report_has '.findings[0] | .rule == "nvlink.down" and .shape == "fabric"'
}

test_a_pause_lets_go_of_the_driver() {
  machine h100 "$(xid meanwhile 1 '62, halted')"
  start_agent
  is "$(gpuvet-sim clients)" 1
  gpuvet pause
  is "$(gpuvet-sim clients)" 0
  calls=$(gpuvet-sim calls)
  exits 3 gpuvet check
  grep -q 'the agent is paused' output
  metric_is gpuvet_gpu_temperature_celsius ''
  answers 200 /healthz
  fault meanwhile start
  soon metric_is 'gpuvet_xid_events_total.*xid="62"' 1
  sent=$(metric 'gpuvet_port_tx_bytes_total{adapter="mlx5_0"')
  soon not metric_is 'gpuvet_port_tx_bytes_total{adapter="mlx5_0"' "$sent"
  kill_agent
  start_agent
  is "$(gpuvet-sim calls)" "$calls"
  gpuvet resume
  exits 0 gpuvet check
}

test_a_killed_child_is_replaced() {
  machine h100
  start_agent
  signal_children KILL
  after_seconds 4
  soon report_has '.verdict == "clean" and (.nodes[0].ports | length) == 11'
  answers 200 /healthz
  recorded opened 0
}

test_shared_gpus_and_vanished_processes_do_not_fail_a_scrape() {
  machine h100 'process.guest = { gpus = "0-1", command = ["serve"], slurm_job = 7 }
    process.rank5.pid = 5000
    file."proc/5000" = false'
  start_agent --dcgm-metrics Hostname
  soon metric_is 'DCGM_FI_DEV_GPU_UTIL{gpu="0".*hpc_job="7"' 98
  metric_is 'DCGM_FI_DEV_GPU_UTIL{gpu="0".*hpc_job="48213"' 98
  metric_is 'DCGM_FI_DEV_GPU_UTIL{gpu="5"' 98
}

test_a_container_that_lost_its_devices_is_configuration() {
  machine container-lost-devices
  start_agent
  soon report_has '.verdict == "configuration"'
  report_has 'all(.findings[]; .layer != "hardware")'
}

test_the_host_label_is_the_users_choice() {
  machine h100
  start_agent --dcgm-metrics hostname
  is "$(metric 'DCGM_FI_DEV_GPU_TEMP.*[,{]hostname="sim-node"' | wc -l)" 8
}
