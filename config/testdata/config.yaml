# The nested form that Flink has read since 1.19, with some keys of Clonos and of Reprise.
jobmanager:
  bind-host: localhost
  memory:
    process:
      size: 1600m
  execution:
    failover-strategy: region
    num-standby-tasks: 2
taskmanager:
  inflight:
    spill.sleep: 250
  network.netty:
    determinantBufferSize: 16384
parallelism:
  default: 1
pipeline:
  jars: [a.jar, b.jar]
  serialization-config:
    - org.example.Bid: {type: pojo}
memory: 1GiB
