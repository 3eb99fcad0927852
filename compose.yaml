# A deployment to try out: see docs/deploying.md.
#
#   docker compose up --build --detach
#   docker compose exec committer shapeloom status /data/airports
name: shapeloom

x-shapeloom: &shapeloom
  build: .
  environment:
    SHAPELOOM_BROKERS: kafka:19092
    SHAPELOOM_LISTEN: :9464
  volumes: [index:/data]
  cap_drop: [ALL]
  depends_on:
    kafka: {condition: service_healthy}

x-role: &role
  <<: *shapeloom
  restart: unless-stopped
  # The default of --memory follows this.
  mem_limit: 1g
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9464/readyz"]
    interval: 5s
    timeout: 3s
    start_period: 1m

services:
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: [kafka:/var/lib/kafka/data]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 10s
      timeout: 20s
      start_period: 2m

  # Each `up` starts this again, and the index would keep the airports twice: hence the marker.
  producer:
    <<: *shapeloom
    entrypoint: [sh, -ec]
    command:
      - |
        test -e /data/published && exit
        shapeloom produce /examples/airports.csv --topic airports --create 4
        touch /data/published

  committer:
    <<: *role
    command: [committer, /data/airports, --topic, airports]
    # Docker picks the host's port, so that replicas do not clash: docker compose port committer 9464
    ports: ["127.0.0.1::9464"]
    # A committer refuses a topic that does not exist.
    depends_on:
      producer: {condition: service_completed_successfully}

  partitioner:
    <<: *role
    command: [partitioner, /data/airports]
    deploy: {replicas: 2}

  reducer:
    <<: *role
    command: [reducer, /data/airports]
    deploy: {replicas: 2}

volumes:
  index:
  kafka:
