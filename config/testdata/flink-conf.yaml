# A cluster's file for Clonos, in the flat form that Flink read before 1.19.
jobmanager.rpc.address: jobmanager
jobmanager.heap.size: 3000m
taskmanager.numberOfTaskSlots: 4
parallelism.default: 8

jobmanager.execution.failover-strategy: standbytask
jobmanager.execution.num-standby-tasks: 2# one in each other rack

taskmanager.inflight.type: spillable
taskmanager.inflight.spill.policy: eager
taskmanager.inflight.spill.availability-trigger: 0.50
taskmanager.inflight.spill.num-prefetch-buffers: 20
taskmanager.inflight.spill.num-recovery-buffers: 50
  taskmanager.inflight.spill.sleep  : 250

taskmanager.network.memory.buffers-per-channel: 2
taskmanager.network.memory.floating-buffers-per-gate: 8
taskmanager.network.memory.sender-extra-buffers-per-channel: 12
taskmanager.network.memory.sender-extra-floating-buffers-per-gate: 500

taskmanager.network.netty.determinantMemorySteal: 0.3
taskmanager.network.netty.determinantBufferSize: 4096
taskmanager.network.netty.determinantBuffersPerJob: 2000
taskmanager.network.netty.enableDeltaSharingOptimizations: false
taskmanager.network.netty.determinantDeltaEncodingStrategy: flat
taskmanager.network.netty.enableSensitiveFailureDetection: false

# Flink takes these, and YAML does not.
env.java.opts: -Dbanner=state: ready
metrics.reporter.log.filter.includes: *:numRecords*
metrics.scope.jm: %host%.jobmanager
security.kerberos.login.principal: @flink
s3.secret-key: "p4ss"word
rest.port:8081

state.backend: rocksdb
state.checkpoints.dir: hdfs://namenode:9000/checkpoints/
akka.ask.timeout: 200000 s

# A start-up script has added this.
taskmanager.network.netty.determinantBufferSize: 16384
