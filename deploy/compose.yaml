# Three workers, etcd and an S3 server on one machine, for trying things out:
#   docker compose -f deploy/compose.yaml up --build
name: reprise

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: reprise
  AWS_SECRET_ACCESS_KEY: only-for-trying

x-settings: &settings
  <<: *s3-keys
  ETCD_ENDPOINTS: http://etcd:2379
  S3_ENDPOINT: http://s3:8333
  S3_REGION: us-east-1
  S3_BUCKET: reprise
  S3_PREFIX: sensors
  # Without a token the admin API is read-only.
  REPRISE_ADMIN_TOKEN: ${REPRISE_ADMIN_TOKEN:-}
  REPRISE_CLUSTER_LISTEN: ":7400"
  REPRISE_CLUSTER_WORKERS: "3"
  # The workers' ports are not published. Between machines, use TLS instead.
  REPRISE_CLUSTER_INSECURE: "true"
  REPRISE_MEMORY: 64MiB
  REPRISE_SPILL_DIR: /tmp

x-worker: &worker
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  restart: on-failure
  # A drain may take 60 s.
  stop_grace_period: 90s
  read_only: true
  # Each worker spills to a volume of its own. A tmpfs would be memory.
  volumes: [{type: volume, target: /tmp}]
  cap_drop: [ALL]
  healthcheck:
    test: [CMD, reprise, status]
    interval: 10s
    start_period: 30s
  depends_on:
    etcd: {condition: service_healthy}
    s3: {condition: service_healthy}

services:
  worker-1:
    <<: *worker
    ports: ["127.0.0.1:8081:8080"]
    environment:
      <<: *settings
      REPRISE_WORKER_NAME: worker-1
      REPRISE_CLUSTER_ADVERTISE: worker-1:7400
  worker-2:
    <<: *worker
    ports: ["127.0.0.1:8082:8080"]
    environment:
      <<: *settings
      REPRISE_WORKER_NAME: worker-2
      REPRISE_CLUSTER_ADVERTISE: worker-2:7400
  worker-3:
    <<: *worker
    ports: ["127.0.0.1:8083:8080"]
    environment:
      <<: *settings
      REPRISE_WORKER_NAME: worker-3
      REPRISE_CLUSTER_ADVERTISE: worker-3:7400

  etcd:
    build:
      dockerfile_inline: |
        FROM debian:trixie-slim
        RUN apt-get update && apt-get install -y --no-install-recommends etcd-server etcd-client
    command:
      - etcd
      - --data-dir=/data
      - --listen-client-urls=http://0.0.0.0:2379
      - --advertise-client-urls=http://etcd:2379
      # Each checkpoint writes a revision.
      - --auto-compaction-retention=1h
    volumes: ["etcd:/data"]
    healthcheck:
      test: [CMD, etcdctl, endpoint, health]
      interval: 2s
      retries: 30

  s3:
    image: chrislusf/seaweedfs:4.18
    command: [server, -s3, -dir=/data, -ip=s3, -ip.bind=0.0.0.0, -master.telemetry=false, -master.volumeSizeLimitMB=256, -volume.max=32]
    environment: *s3-keys
    volumes: ["s3:/data"]
    healthcheck:
      # It is healthy once the bucket exists, and makes it if not.
      test:
        - CMD-SHELL
        - >-
          echo s3.bucket.list | weed shell -master s3:9333 | grep -q 'reprise.*size' ||
          { echo s3.bucket.create -name reprise | weed shell -master s3:9333; exit 1; }
      interval: 5s
      timeout: 20s
      retries: 30

volumes:
  etcd:
  s3:
