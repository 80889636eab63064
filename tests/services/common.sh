# shellcheck shell=bash
# What the tests against real services share.

here=${top:?}/tests/services
# The simulator's libraries, and a sanitizer's with them, are for gpuvet alone.
outside=(env -u LD_PRELOAD -u LD_LIBRARY_PATH)
python=("${outside[@]}" "${CONDA_TOOLS:?}/bin/python" -B)

# serve NAME COMMAND...: starts a server that logs "Listening on" and its address, and sets $address.
serve() {
  : >"$1.log"
  "${outside[@]}" "${@:2}" >>"$1.log" 2>&1 &
  soon grep -q 'Listening on.*127.0.0.1:[1-9]' "$1.log" || { cat "$1.log" >&2 && return 1; }
  address=$(grep 'Listening on' "$1.log" | grep -o '127.0.0.1:[1-9][0-9]*')
}

# start_receiver MODE: see receiver.py. Sets $receiver.
start_receiver() {
  serve "receiver-$1" "${python[@]}" "$here/receiver.py" "$1"
  export receiver=http://$address
}

# received FILTER: whether it is true of the list of bodies that the receiver has had.
received() { holds "$1" jq -s 'map(.body)' received; }

# Runs the rest of the test on gpu-lost with a job, and with its fault not yet started.
machine_that_loses_a_gpu() {
  echo 'base = ["gpu-lost", "parts/slurm-job"]' >busy.toml
  machine ./busy.toml '
fault.lost.start = "demand"
fault.unloaded = { start = "demand", host.driver_loaded = false }
fault.loaded = { start = "demand", log = ["NVRM: loading NVIDIA UNIX Open Kernel Module for x86_64  580.105.08"] }'
}

# Faults for any machine with NVLink.
export faults='
[fault.link]
start = "demand"
link.2.0-1.state = 0

[fault.xid]
start = "demand"
gpu.1.recovery_action = 1
log = ["NVRM: Xid (PCI:{gpu1.xid}): 119, Timeout after 6s of waiting for RPC response from GPU1 GSP!"]
'
