# shellcheck shell=bash
# What an OTLP receiver gets, by the official definitions.

# shellcheck source=tests/services/common.sh
source "${top:?}/tests/services/common.sh"

push() {
  start_receiver otlp
  start_agent --otlp "$receiver" --otlp-interval 1s "$@"
}

all_decoded() { holds '. == []' jq -s 'map(.body.error // empty)' received; }

# point NAME CONDITION KIND UNIT VALUE: one point in the file "points" has that name and meets the condition.
point() {
  is "$1 $(jq -r ".[] | select(.name == \"$1\" and $2) | \"\(.kind) \(.unit) \(.value)\"" points)" "$1 $3 $4 $5"
}

test_metrics() {
  local uuid=GPU-00000000-1111-2222-3333-444444444444
  machine h100 "
link.5.3.replays = 12
process.rank5.gpu_memory_mib = 20000

[gpu.5]
uuid = '$uuid'
serial = '1650000000005'
temperature = 68
memory_temperature = 74
power_w = 612
utilization = 75
memory_mib = 80000
dram_corrected = 7"
  push
  soon received 'map(select(.points // [] | any(.name == "hw.gpu.io"))) | length >= 3'
  stop_agent
  all_decoded
  received 'all(.resource | .["service.name"] == "gpuvet" and .["host.name"] == "sim-node" and .["service.version"])'
  jq -c '.body.points // empty | select(any(.name == "hw.gpu.io"))' received >pushes
  tail -n 1 pushes >points

  local gpu=".[\"hw.id\"] == \"$uuid\"" port='.["hw.id"] == "mlx5_0"'
  point hw.gpu.utilization "$gpu"' and .["hw.gpu.task"] == "general"' gauge 1 0.75
  point hw.gpu.memory.limit "$gpu" updown By $((80000 << 20))
  point hw.gpu.memory.usage "$gpu" updown By $((20000 << 20))
  point hw.gpu.memory.utilization "$gpu" gauge 1 0.25
  point hw.errors "$gpu"' and .["error.type"] == "corrected"' counter '{error}' 7
  point hw.errors "$gpu"' and .["error.type"] == "uncorrected"' counter '{error}' 0
  point hw.power "$gpu" gauge W 612
  point hw.temperature "$gpu"' and .["hw.sensor_location"] == "gpu"' gauge Cel 68
  point hw.temperature "$gpu"' and .["hw.sensor_location"] == "memory"' gauge Cel 74
  point hw.status "$gpu"' and .["hw.state"] == "ok"' updown 1 1
  point hw.status "$gpu"' and .["hw.state"] == "failed"' updown 1 0
  point hw.network.bandwidth.limit "$port" updown By/s 50000000000
  point hw.network.up "$port" updown 1 1
  point gpuvet.link.replays "$gpu"' and .["gpuvet.link"] == 3' counter '' 12
  holds 'map(select(.name | startswith("hw."))) | all(.["hw.id"] and .["hw.type"])' cat points
  holds "map(select(.name == \"hw.power\" and $gpu))[0] | "'.["hw.type"] == "gpu" and .["gpuvet.gpu"] == 5 and
    .["hw.model"] == "NVIDIA H100 80GB HBM3" and .["hw.serial_number"] == "1650000000005"' cat points

  # Counters grew over the same samples, so their ratios are those of the scenario's rates, however long that was.
  jq -s --arg id "$uuid" 'map(map(select(.["hw.id"] == $id and .kind == "counter")
      | {key: "\(.name) \(.unit) \(.["network.io.direction"] // .["gpuvet.link"] // "")", value}) | from_entries)
    | first as $first | last | with_entries(.value -= $first[.key])' pushes >grown
  holds '.["hw.energy J "] / 612 / (.["gpuvet.link.tx By 0"] / 5.2e9) | . > 0.8 and . < 1.25' cat grown
  holds '.["hw.gpu.io By receive"] / .["hw.gpu.io By transmit"] | . > 1.49 and . < 1.51' cat grown
}

test_an_xid_is_one_record() {
  machine h100 "$faults"
  push --otlp-header 'Authorization=Bearer c2VjcmV0==' --otlp-header X-Scope-OrgID=rack-7
  fault xid start
  soon received 'any(.[].records[]?; .["gpuvet.kind"] == "opened" and .["gpuvet.rule"] == "gpu.xid")'
  soon received 'any(.[].points[]?; .name == "gpuvet.xid.events" and .["gpu.xid_error_id"] == 119 and .value == 1)'
  local uuid
  uuid=$(api report | jq '.nodes[0].gpus[1].uuid')
  after_seconds 1
  stop_agent
  all_decoded
  # It came from both the kernel log and NVML.
  jq -s '[.[].body.records[]? | select(.["gpu.xid_error_id"])]' received >xids
  holds 'map([.["gpu.xid_error_id"], .["gpuvet.count"], .["hw.id"]]) == '"[[119, 1, $uuid]]" cat xids
  holds '.[0] | .severity == "ERROR" and (.body | contains("Xid 119"))' cat xids
  jq -s 'map(.headers + {path})' received >requests
  holds 'map(.path) | unique == ["/v1/logs", "/v1/metrics"]' cat requests
  holds 'all(.authorization == "Bearer c2VjcmV0==" and .["x-scope-orgid"] == "rack-7")' cat requests
  holds 'all(.["content-type"] == "application/x-protobuf")' cat requests
}
