# A whole cluster on one machine: docker compose up. See docs/compose.md.
name: rankyard

x-build: &build
  context: .
  args: # the Dockerfile has their defaults
    - GO_IMAGE
    - DEBIAN_IMAGE
    - PYTHON_IMAGE
    - TORCH_INDEX

x-health: &health
  interval: 3s
  timeout: 10s
  retries: 10
  start_period: 2m

x-scripts: &scripts ./deploy/compose:/scripts:ro

x-agent: &agent
  build: {<<: *build, target: agent}
  command: agent --server http://server:7420 --dir /home/rankyard/node --metrics-listen :7421 --slots ${RANKYARD_SLOTS:-4}
  environment:
    RANKYARD_TOKEN_FILE: /secrets/agent/join-token
    RANKYARD_METRICS_TOKEN_FILE: /secrets/agent/metrics-token
    # Jobs inherit these.
    AWS_ENDPOINT_URL: http://s3:8333
    AWS_SHARED_CREDENTIALS_FILE: /secrets/agent/s3-credentials
    OMP_NUM_THREADS: "1" # the agents share one machine's cores
  init: true # reaps what a killed runner leaves
  shm_size: 2gb # for PyTorch's DataLoader; Rankyard itself needs none
  restart: unless-stopped
  depends_on:
    server: {condition: service_healthy}
    s3: {condition: service_healthy}
  healthcheck:
    <<: *health
    test: [CMD, bash, /scripts/answers.sh, "7421", /metrics, ^rankyard_agent_connected 1, /secrets/agent/metrics-token]

x-client: &client
  profiles: [clients]
  pull_policy: never # up has built their images
  environment:
    RANKYARD_SERVER: http://server:7420
    RANKYARD_TOKEN_FILE: /secrets/admin/token

services:
  # These two run to their end at each start, and make only what is missing.
  secrets:
    build: {<<: *build, target: server}
    entrypoint: [bash, /scripts/secrets.sh]
    user: root
    network_mode: none
    volumes:
      - *scripts
      - postgres-secrets:/secrets/postgres
      - s3-secrets:/secrets/s3
      - agent-secrets:/secrets/agent
      - prometheus-secrets:/secrets/prometheus

  tokens:
    build: {<<: *build, target: server}
    entrypoint: [bash, /scripts/tokens.sh]
    user: root
    environment: &database
      RANKYARD_DATABASE_URL: postgres://rankyard@postgres/rankyard?sslmode=disable&passfile=/secrets/postgres/passfile
    networks: [database]
    volumes:
      - *scripts
      - postgres-secrets:/secrets/postgres:ro
      - admin-secrets:/secrets/admin
      - agent-secrets:/secrets/agent
      - prometheus-secrets:/secrets/prometheus
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: ${POSTGRES_IMAGE:-postgres:17-bookworm}
    environment:
      POSTGRES_USER: rankyard
      POSTGRES_PASSWORD_FILE: /secrets/postgres/password
    networks: [database]
    shm_size: 256mb
    volumes:
      - postgres-secrets:/secrets/postgres:ro
      - postgres:/var/lib/postgresql/data
    restart: unless-stopped
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      <<: *health
      # Over TCP, since the server that first sets up the database listens on a socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, rankyard]

  s3:
    image: ${SEAWEEDFS_IMAGE:-chrislusf/seaweedfs:4.18}
    entrypoint: [sh, /scripts/s3.sh]
    init: true
    attach: false # its log would drown the others'
    ports: ["127.0.0.1:${S3_PORT:-8333}:8333"]
    volumes:
      - *scripts
      - s3-secrets:/secrets/s3:ro
      - s3:/data
    restart: unless-stopped
    stop_grace_period: 30s
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz", "http://127.0.0.1:8888/buckets/rankyard/"]

  server:
    build: {<<: *build, target: server}
    command: server --listen 0.0.0.0:7420 --plain-http --no-first-token --storage s3://rankyard/checkpoints
    environment: *database
    networks: [default, database]
    ports: ["127.0.0.1:${RANKYARD_PORT:-7420}:7420"]
    volumes:
      - *scripts
      - postgres-secrets:/secrets/postgres:ro
    restart: unless-stopped
    depends_on:
      tokens: {condition: service_completed_successfully}
    healthcheck:
      <<: *health
      test: [CMD, bash, /scripts/answers.sh, "7420", /healthz, ^ok]

  # An agent's host name is its node's name, and its home keeps the credential that goes with that name.
  agent-1:
    <<: *agent
    hostname: agent-1
    volumes: [*scripts, "agent-secrets:/secrets/agent:ro", "agent-1:/home/rankyard"]

  agent-2:
    <<: *agent
    hostname: agent-2
    volumes: [*scripts, "agent-secrets:/secrets/agent:ro", "agent-2:/home/rankyard"]

  agent-3:
    <<: *agent
    hostname: agent-3
    volumes: [*scripts, "agent-secrets:/secrets/agent:ro", "agent-3:/home/rankyard"]

  prometheus:
    image: ${PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    command: --config.file=/etc/rankyard/prometheus.yml --storage.tsdb.path=/prometheus
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    volumes:
      - ./deploy/compose/prometheus.yml:/etc/rankyard/prometheus.yml:ro
      - ./deploy/prometheus/alerts.yml:/etc/rankyard/alerts.yml:ro
      - prometheus-secrets:/secrets/prometheus:ro
      - prometheus:/prometheus
    restart: unless-stopped
    depends_on:
      tokens: {condition: service_completed_successfully}
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  # The command line, as the admin: docker compose run --rm rankyard nodes
  rankyard:
    <<: *client
    image: ${COMPOSE_PROJECT_NAME}-agent-1 # so that its python is at the same path as the nodes'
    command: --help
    working_dir: /checkout
    volumes: [".:/checkout:ro", "admin-secrets:/secrets/admin:ro"]

  # A link that signs a browser in: docker compose run --rm dashboard [JOB]
  dashboard:
    <<: *client
    image: ${COMPOSE_PROJECT_NAME}-server
    entrypoint: [bash, /scripts/dashboard.sh, "http://127.0.0.1:${RANKYARD_PORT:-7420}"]
    volumes: [*scripts, "admin-secrets:/secrets/admin:ro"]

networks:
  default:
  database: # out of jobs' reach
    internal: true

volumes:
  postgres:
  s3:
  prometheus:
  agent-1:
  agent-2:
  agent-3:
  postgres-secrets:
  s3-secrets:
  agent-secrets:
  prometheus-secrets:
  admin-secrets:
