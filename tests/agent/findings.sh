# shellcheck shell=bash disable=SC2154
# A finding's life, the baseline and recurrence.

down='fault.down = { start = "demand", link.2.5.state = 0 }'

test_a_link_that_drops_is_on_record_with_what_it_did_to_the_job() {
  machine h100 'fault.down = { start = "demand", link.2.5.state = 0, link.all.all.tx_bytes = { rate = 1e9 }, gpu.all.sm_activity = 20 }'
  start_agent --open-after 1s
  after_seconds 4
  before=$(date +%s)
  sleep 1
  fault down start
  soon open_are "nvlink.down critical"
  report_has '.findings[0] | .page and .life.jobs == ["Slurm job 48213"]'
  soon recorded impact 1
  during=$(date +%s)
  sleep 1
  history_has 'any(.title | test("^Slurm job 48213 went on, with NVLink traffic from 7[3-6]. to 14. GB/s, GPU activity from 88 to 20%"))'
  fault down stop
  soon open_are
  says "GPU 2's NVLink 5 is down, which slows its 7 pairs. (critical, page)" gpuvet history --since 1m
  recorded cleared 1
  # With the agent, and then without.
  for _ in 1 2; do
    exits 0 gpuvet check --at "@$before"
    exits 2 gpuvet check --at "$(date -d "@$during" +%T)"
    grep -q "GPU 2's NVLink 5 is down" output
    holds '.nodes[0].pairs | map(select(.health == "degraded")) | length == 7' gpuvet topo --at "@$during" --json
    says 'was not recording' gpuvet check --at 2h
    if kill -0 "$agent" 2>/dev/null; then stop_agent; fi
  done
}

test_a_job_that_the_fault_ends_is_on_record_and_still_pages() {
  machine h100 "$down"'
    fault.exit = { start = "demand", process.all.running = false }'
  start_agent --open-after 10s
  soon recorded job 1
  fault down start
  soon open_are "nvlink.down critical"
  fault exit start
  soon history_has 'any(.title | test("^Slurm job 48213 ended within [0-9]+ s of the fault"))'
  report_has '.findings[0].page'
}

test_a_fault_on_an_idle_node_is_a_ticket_until_a_job_comes() {
  machine h100 'link.2.5.state = 0
    fault.idle.process.all.running = false'
  start_agent
  soon open_are "nvlink.down critical"
  report_has '.findings[0].page | not'
  says 'File a ticket' gpuvet check
  fault idle stop
  soon report_has '.findings[0].page'
  history_has 'map(select(.rule == "nvlink.down" and .kind != "impact") | [.kind, .page]) == [["opened", false], ["updated", true]]'
}

test_a_blip_opens_nothing_and_a_lasting_fault_does() {
  machine h100 'fault.burst = { start = "demand", link.2.7.flit_crc = 40, link.2.7.replays = 3 }
    fault.hot = { start = "demand", gpu.4.clock_reasons = 0x48 }
    fault.errors = { start = "demand", link.2.7.flit_crc = { rate = 4 } }'
  start_agent --open-after 4s
  fault burst start
  fault hot start
  sleep 2
  fault hot stop
  after_seconds 6
  recorded opened 0
  fault errors start
  soon open_are "nvlink.errors warning"
}

test_unknown_never_clears() {
  machine h100 "$down"
  start_agent
  fault down start
  soon open_are "nvlink.down critical"
  gpuvet pause
  fault down stop
  after_seconds 4
  open_are "nvlink.down critical"
  gpuvet resume
  soon open_are
}

test_links_may_train_after_a_pause() {
  machine h100 "$down"
  start_agent --threshold return_grace_seconds=6
  gpuvet pause
  fault down start
  gpuvet resume
  recorded opened 0
  soon open_are "nvlink.down critical"
}

test_a_pause_runs_out() {
  machine h100
  start_agent
  gpuvet pause --for 2s
  report_has '.verdict == "unknown"'
  soon report_has '.verdict == "clean"'
}

test_a_silence_lasts_through_a_restart_and_can_be_ended() {
  machine h100 'link.2.5.state = 0'
  start_agent
  gpuvet silence --note recabling
  kill_agent
  start_agent
  says 'ana silenced all alerts until' gpuvet status
  report_has '.findings[0] | .life.silenced and (.page | not)'
  gpuvet silence --undo
  report_has '.findings[0].page'
  gpuvet silence --for 1s
  soon report_has '.findings[0].page'
}

test_an_acknowledgement_is_recorded_and_can_be_withdrawn() {
  machine h100 'link.2.5.state = 0'
  start_agent
  gpuvet ack nvlink.down --note 'ticket 7'
  report_has '.verdict == "clean" and (.findings[0].page | not)'
  says 'By ana: ticket 7' gpuvet history
  says 'no finding "gpu.lost"' gpuvet ack gpu.lost
  stop_agent
  start_agent
  report_has '.verdict == "clean"'
  gpuvet ack --undo nvlink.down
  report_has '.verdict == "hardware"'
}

test_the_silent_fall_back_to_pcie_is_found() {
  machine h100-idle-links
  start_agent
  soon open_are "nvlink.idle warning"
  report_has '.verdict == "configuration" and (.findings[0].evidence[0] | test("PCIe sent (8.9|9.[01]) and received"))'
  metrics >scrape
  not grep -q 48213 scrape
}

test_the_fall_back_is_found_without_gpm() {
  machine a100 'process.job = { gpus = "0-1", command = ["train"] }
    gpu.0-1 = { utilization = 95, pcie_tx_bytes = { rate = 9e9 }, pcie_rx_bytes = { rate = 9e9 } }'
  start_agent --budget 100
  soon open_are "nvlink.idle warning"
}

test_a_straggler_is_found() {
  machine h100 'fault.slow = { start = "demand", gpu.6.sm_clock = 1100 }'
  start_agent
  fault slow start
  soon open_are "gpu.straggler warning"
  report_has '.findings[0] | .page and (.subjects[0] | startswith("GPU 6"))'
}

test_a_process_that_moves_away_from_its_gpu_is_found() {
  machine h100 'process.rank0 = { cpus = "0-3", allowed_cpus = "0-223" }
    fault.moved = { start = "demand", process.rank0.cpus = "60-63" }
    fault.pinned = { start = "demand", process.rank0 = { cpus = "0-3", allowed_cpus = "0-55" } }'
  start_agent
  after_seconds 1
  fault moved start
  soon open_are "numa.cpu warning"
  report_has '.findings[0].evidence[0] | test("It ran on CPUs 0-3,60-63")'
  fault pinned start
  soon open_are
}

learn() {
  start_agent
  soon agent_has .baseline_learned
  stop_agent
}

test_a_lost_boot_flag_and_a_lost_bridge_show_against_the_baseline() {
  on h100-nvl-pairs 'host.cmdline = "ro iommu=pt"' learn
  on h100-nvl-pairs 'host.cmdline = "ro"
    link.0.all.state = 0' finds_both_changes
}
finds_both_changes() {
  start_agent
  soon open_are "fleet.drift warning" "nvlink.down critical"
  says "lacks \`iommu=pt\`" gpuvet check
  gpuvet ack fleet.drift
  soon open_are "nvlink.down critical"
  gpuvet baseline --forget
  soon open_are
}

test_an_upgrade_is_no_drift() {
  on h100 '' learn
  on h100 'host.driver_version = "590.44.01"
    host.kernel = "6.11.0-9"
    port.all.fw_ver = "28.99.1000"' stays_quiet
}
stays_quiet() {
  start_agent
  after_seconds 3
  recorded opened 0
}

test_a_fault_at_first_start_is_not_learned() {
  machine h100 'fault.down.link.2.5.state = 0'
  start_agent
  gpuvet ack nvlink.down
  after_seconds 4
  holds '.node.gpus == null' sh -c 'gpuvet baseline || echo {}'
  fault down stop
  soon holds '.node.gpus[2].links[5].signals[0].values.state == 1' gpuvet baseline
}

fails_once() {
  start_agent
  fault down start
  soon report_has 'any(.findings[]; .rule == "nvlink.down" and (.life.clearing | not))'
  after_seconds 1
  api report >report.json
  kill_agent
}

test_a_part_that_keeps_failing_is_followed_across_reboots_and_slots() {
  for boot in 1 2; do
    on h100 "host.boot_id = \"boot-$boot\"
      gpu.2.serial = \"1650000000777\"
      $down" fails_once
    holds 'all(.findings[]; .rule != "fleet.repeat")' cat report.json
  done
  on h100 'host.boot_id = "boot-3"
    gpu.6.serial = "1650000000777"
    fault.down = { start = "demand", link.6.5.state = 0 }' fails_once
  holds '.findings[] | select(.rule == "fleet.repeat") | .title == "GPU 6 has failed 3 times in 30 days, each time on NVLink 5." and (.page | not)' cat report.json
  holds '.findings | map(.incident) | unique | length <= 2' cat report.json
}

test_a_restart_is_no_new_failure() {
  machine h100 'link.2.5.state = 0'
  for _ in 1 2 3; do
    start_agent
    after_seconds 1
    kill_agent
  done
  start_agent
  open_are "nvlink.down critical"
  recorded opened 1
}

test_an_acknowledgement_ends_with_its_finding() {
  machine h100 "$down"
  start_agent
  fault down start
  soon open_are "nvlink.down critical"
  gpuvet ack nvlink.down
  fault down stop
  soon open_are
  fault down start
  soon report_has '.findings[0].page'
  exits 2 gpuvet check
}

test_adapters_that_vanish_are_found_and_not_learned() {
  machine h100 'fault.gone = { start = "demand", pci.rail.present = false }'
  start_agent
  soon agent_has .baseline_learned
  fault gone start
  soon open_are "net.port-down warning"
  after_seconds 3
  holds '.node.ports | length == 11' gpuvet baseline
}

test_turning_mig_on_is_no_fault() {
  machine a100 'fault.mig = { start = "demand", gpu.2.mig = true }'
  start_agent
  fault mig start
  after_seconds 3
  recorded opened 0
}

test_a_reset_during_a_pause_is_no_fault() {
  machine h100 'fault.reset = { start = "demand", gpu.2.lost = true, pci.gpu3.present = false }'
  start_agent --open-after 3s
  gpuvet pause
  fault reset start
  after_seconds 5
  fault reset stop
  gpuvet resume
  after_seconds 5
  recorded opened 0
}

test_a_pause_does_not_clear_a_hung_gpu() {
  machine h100-hang
  start_agent
  soon open_are "gpu.unresponsive critical"
  gpuvet pause
  after_seconds 4
  recorded cleared 0
}

test_a_gpu_that_stops_listing_its_job_still_pages() {
  machine h100 'fault.dead = { start = "demand", call.3.all = { error = 999 } }'
  start_agent
  fault dead start
  soon report_has 'any(.findings[]; .rule == "gpu.lost" and .page)'
}

test_a_new_event_counts_though_the_logs_clock_has_drifted() {
  machine h100 'fault.late = { start = "demand", host.uptime = 7200 }
    fault.dpc = { start = "demand", log = ["[812170] pcieport {gpu2-port}: DPC: containment event, status:0x1f01 source:0x0000"] }'
  fault late start
  start_agent
  fault dpc start
  soon report_has 'any(.findings[]; .rule == "pcie.errors" and .severity != "info")'
}

stopping='fault.stopping = { start = "demand", link.all.all.state = 0, port.mlx5_3.state = "1: DOWN" }'

test_a_shutdown_that_systemd_announces_raises_nothing() {
  machine a100 "$stopping"'
    file."run/nologin" = "System is going down."'
  start_agent
  fault stopping start
  after_seconds 3
  recorded opened 0
}

test_what_a_shutdown_opened_ends_with_it() {
  on a100 "$stopping" shuts_down
  on a100 'host.boot_id = "next"' starts_clean
}
shuts_down() {
  start_agent
  fault stopping start
  soon report_has '.verdict == "hardware"'
  stop_agent
}
starts_clean() {
  start_agent --clear-after 1h --threshold repeat_failures=1
  open_are
}

test_an_event_ends_with_its_boot_even_if_the_log_cannot_be_read() {
  on a100 'log = ["NVRM: Xid (PCI:{gpu1.xid}): 62, halted"]' finds_the_xid
  on a100 'host = { boot_id = "next", kmsg = false }' starts_clean_of_the_xid
}
finds_the_xid() {
  start_agent
  open_are "gpu.xid critical"
  kill_agent
}
starts_clean_of_the_xid() {
  start_agent
  open_are
}
