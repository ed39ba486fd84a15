# Keys may be nested, written with dots, or both.
parallelism: 4
memory: 1GiB
checkpoint:
  interval: 250ms
  timeout: 2 min
state.dir: "/var/lib/card risk"
restore:
  drop-steps: [old-sum, old-join]
inflight.spill:
  trigger: 0.25
cluster:
  listen: 127.0.0.1:7400
  peers:
    - 127.0.0.1:7400
    - 127.0.0.1:7401
worker.name: zürich-1
