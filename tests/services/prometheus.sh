# shellcheck shell=bash
# What promtool and a real Prometheus make of /metrics.

# shellcheck source=tests/services/common.sh
source "${top:?}/tests/services/common.sh"

# start_prometheus [SETTING]: it scrapes the agent twice a second.
start_prometheus() {
  local scheme=${url:?}
  cat >prometheus.yml <<END
scrape_configs:
  - job_name: gpuvet
    scrape_interval: 500ms
    scheme: ${scheme%%:*}
    static_configs: [{targets: ["${url#*//}"]}]
    ${1:-}
END
  serve prometheus prometheus --config.file=prometheus.yml --storage.tsdb.path=tsdb --web.listen-address=127.0.0.1:0
}

query() { curl -sS -m 20 "http://$address/api/v1/query" --data-urlencode "query=$1"; }
# gives QUERY FILTER: the filter sees a list of series, each with its labels and "value".
gives() { holds ".data.result | map(.metric + {value: (.value[1] | tonumber)}) | $2" query "$1"; }
equals() { gives "$1" "map(.value) == [$2]"; }

passes_promtool() {
  machine "$1" "$faults"
  start_agent
  fault link start
  fault xid start
  soon metric_is 'gpuvet_finding.*nvlink.down' 1
  soon metric_is 'gpuvet_xid_events_total' 1
  metrics | "${outside[@]}" promtool check metrics
}

test_promtool_h100() { passes_promtool h100; }
test_promtool_b200() { passes_promtool b200; }
test_promtool_gb200() { passes_promtool gb200; }
test_promtool_v100_mesh() { passes_promtool v100-mesh; }

test_queries() {
  machine h100 "link.4.7.tx_bytes = { rate = 3e9 }$faults"
  start_agent
  start_prometheus
  soon equals up 1
  soon equals 'gpuvet_gpu_xids_total{gpu="1"}' 0
  equals 'count(gpuvet_link_tx_bytes_total)' 144
  equals 'gpuvet_verdict{verdict="clean"}' 1

  fault xid start
  fault link start
  soon gives 'increase(gpuvet_gpu_xids_total[10m]) > 0' 'map(.gpu) == ["1"]'
  equals 'gpuvet_xid_events_total{gpu="1", xid="119"}' 1
  soon gives 'gpuvet_finding{rule="nvlink.down"}' 'map([.gpus, .state, .value]) == [["2", "open", 1]]'
  equals 'gpuvet_pair_nvlinks{gpu_a="0", gpu_b="2"}' 16
  equals 'gpuvet_verdict{verdict="hardware"}' 1

  # A sample is up to a second old when it is scraped, so a short range is only roughly right. The rest run at 5.2e9.
  soon gives 'rate(gpuvet_link_tx_bytes_total{gpu="4", link="7"}[4s]) / 3e9' '.[0].value | . > 0.85 and . < 1.2'

  gpuvet pause >/dev/null
  soon equals gpuvet_agent_paused 1
  gives '{__name__=~"gpuvet_gpu_up|gpuvet_gpu_temperature_celsius|gpuvet_link_tx_bytes_total"}' '. == []'
  equals up 1
}

# panel METRIC VALUE: as the dashboard asks, there is a series for each GPU, and GPU 5's alone has this value.
panel() {
  soon gives "$1{instance=~\"${url#*//}\", gpu=~\"0|1|2|3|4|5|6|7\"}" "
    (map(select(.value - $2 | fabs < 0.001).gpu) == [\"5\"]) and
    (sort_by(.gpu) | map([.gpu, .UUID, .pci_bus_id]) == $gpus) and
    all(.device == \"nvidia\" + .gpu and .modelName == \"NVIDIA H100 80GB HBM3\" and .Hostname == \"gpu-014\" and
        .DCGM_FI_DRIVER_VERSION == \"580.105.08\" and .hpc_job == \"48213\")"
}

test_dcgm_dashboard() {
  machine h100 '
host.hostname = "gpu-014"
gpu.all = { temperature = 60, power_w = 500 }
gpu.5 = { temperature = 68, power_w = 612, sm_clock = 1755, utilization = 83, tensor_activity = 41 }
process.rank5.gpu_memory_mib = 30000'
  start_agent --dcgm-metrics Hostname
  start_prometheus
  gpus=$(api report | jq -c '[.nodes[0].gpus[] | [(.index | tostring), .uuid, "0000" + (.pci | ascii_upcase)]]')
  panel DCGM_FI_DEV_GPU_TEMP 68
  panel DCGM_FI_DEV_POWER_USAGE 612
  panel DCGM_FI_DEV_SM_CLOCK 1755
  panel DCGM_FI_DEV_GPU_UTIL 83
  panel DCGM_FI_DEV_FB_USED 30000
  panel DCGM_FI_PROF_PIPE_TENSOR_ACTIVE 0.41
  equals 'avg(DCGM_FI_DEV_GPU_TEMP)' 61
  equals 'sum(DCGM_FI_DEV_POWER_USAGE)' 4112
}

test_scrape_over_tls() {
  machine h100
  "${outside[@]}" openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=gpuvet \
    -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem 2>/dev/null
  start_agent --tls-cert cert.pem --tls-key key.pem
  is "${url%%:*}" https
  start_prometheus 'tls_config: {ca_file: cert.pem}'
  soon equals 'sum(gpuvet_gpu_up)' 8
  equals up 1
}
