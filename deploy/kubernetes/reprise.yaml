# The settings that all workers share; docs/operations/configuration.md lists them.
parallelism: 3
memory: 256MiB
state.memory: 1GiB
spill.dir: /tmp
cluster:
  listen: ":7400"
  # As many as the StatefulSet has replicas.
  workers: 3
tls:
  cert: /etc/reprise/tls/tls.crt
  key: /etc/reprise/tls/tls.key
  ca: /etc/reprise/tls/ca.crt
