#!/usr/bin/env bash
# A hub, and real agents on simulated nodes. gpuvet and gpuvet-sim must be on the PATH. Arguments go to the hub.
set -euo pipefail

folder=$(mktemp -d)
finish() {
  # shellcheck disable=SC2046
  kill $(jobs -p) 2>/dev/null || true
  wait
  rm -rf "$folder"
}
trap finish EXIT
trap 'exit 0' INT TERM
cd "$folder"
touch settings.toml hub.log
export GPUVET_CONFIG=$folder/settings.toml

gpuvet hub --state hub --site 'simulated fleet' --open-after 3s "$@" 2>hub.log &
until grep -q signin= hub.log; do
  kill -0 $! 2>/dev/null || { cat hub.log >&2 && exit 1; }
  sleep 0.1
done
url=$(sed -n 's/.*serving \([^;]*\);.*/\1/p' hub.log)

# node NAME RACK SCENARIO [SETTINGS]
node() {
  printf 'base = "%s"\nhost.hostname = "%s"\n%s\n' "$3" "$1" "${4:-}" >"$1.toml"
  gpuvet-sim run "./$1.toml" -- gpuvet agent --state "$1" --listen none --open-after 3s --hub "$url" --hub-interval 2s \
    --join-token-file hub/hub/join-token --label simulated=true --label "rack=$2" 2>"$1.log" &
}

for number in 1 2 3 4; do node "sim-h100-0$number" a1 h100-noisy; done
node sim-h100-05 a1 h100-noisy 'host.driver_version = "570.133.20"'
node sim-h100-06 a1 gpu-lost
node sim-b300-01 a2 b300-degraded
node sim-b200-01 a2 b200
for number in $(seq -w 1 18); do
  node "sim-nvl72-$number" b1 gb200 'fault.switch = { start = 45, link.all.4-5.state = 0 }'
done

cat <<END
SIMULATED: 26 nodes, of which 3 are faulty now. In 45 s an NVSwitch fails under 18 more. No real GPU is read.

  $(sed -n 's/.*sign in at //p' hub.log)

The link works once; for another, run: $(command -v gpuvet) link --state $folder/hub
Press Ctrl-C to stop.
END
wait
