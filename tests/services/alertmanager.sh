# shellcheck shell=bash
# Alerts in a real Alertmanager, which passes each one on to a receiver, so that even a brief one leaves a trace.

# shellcheck source=tests/services/common.sh
source "${top:?}/tests/services/common.sh"

# start_alertmanager [ADDRESS]: sets $alertmanager.
start_alertmanager() {
  start_receiver json
  cat >alertmanager.yml <<END
route: {receiver: test, group_by: ["..."], group_wait: 0s, group_interval: 200ms}
receivers: [{name: test, webhook_configs: [{url: "$receiver"}]}]
END
  serve alertmanager prometheus-alertmanager --config.file=alertmanager.yml --storage.path=alerts \
    --cluster.listen-address= --web.listen-address="${1:-127.0.0.1:0}"
  alertmanager=http://$address
}

alerts_are() { holds "$1" curl -sS -m 20 "$alertmanager/api/v2/alerts"; }
# passed_on STATUS...: all that Alertmanager has told its receiver, which was of one alert.
passed_on() {
  received "[.[].alerts[]] | (map(.status) | join(\" \") == \"$*\") and (unique_by(.fingerprint) | length == 1)"
}

lose_the_gpu() {
  start_alertmanager
  start_agent --alertmanager "$alertmanager"
  soon report_has '.nodes[0].processes | length == 8'
  fault lost start
  soon passed_on firing
}

test_one_alert_for_an_incident() {
  machine_that_loses_a_gpu
  lose_the_gpu
  after_seconds 2
  report_has '.findings | map(select(.severity != "info")) | length > 1 and (unique_by(.incident) | length == 1)'
  alerts_are 'map(.labels | del(.incident)) == [{alertname: "GpuvetIncident", node: "sim-node", rule: "gpu.lost",
    layer: "hardware", severity: "critical", page: "true"}]'
  alerts_are '.[0].annotations | (.summary | contains("GPU 3")) and (.follows | contains("SXid 20034")) and
    (.jobs | contains("48213")) and (.steps | contains("Drain")) and (.commands | contains("reboot"))'
  passed_on firing
}

test_resolves_when_the_fault_clears() {
  machine_that_loses_a_gpu
  lose_the_gpu
  # The switches' errors stand until the driver is loaded again.
  gpuvet pause >/dev/null
  fault unloaded start
  fault lost stop
  fault unloaded stop
  fault loaded start
  gpuvet resume >/dev/null
  soon passed_on firing resolved
  alerts_are '. == []'
}

test_resolves_on_ack() {
  machine_that_loses_a_gpu
  lose_the_gpu
  gpuvet ack gpu.lost >/dev/null
  soon passed_on firing resolved
  after_seconds 2
  alerts_are '. == []'
  passed_on firing resolved
}

test_arrives_when_alertmanager_starts_late() {
  machine gpu-lost
  start_receiver absent
  local reserved=$address
  start_agent --alertmanager "http://$reserved"
  soon agent_has '.sources | any(.name == "alertmanager" and (.error // "" | contains("refused")))'
  start_alertmanager "$reserved"
  soon passed_on firing
  alerts_are 'map(.labels.rule) == ["gpu.lost"]'
  soon metric_is 'gpuvet_source_success.*alertmanager' 1
}

test_no_second_alert_after_a_kill() {
  machine_that_loses_a_gpu
  lose_the_gpu
  kill_agent
  start_agent --alertmanager "$alertmanager"
  after_seconds 4
  alerts_are 'length == 1'
  passed_on firing
  # It is still the new agent's to resolve.
  gpuvet ack gpu.lost >/dev/null
  soon passed_on firing resolved
}
