# A router, two worker hosts, PostgreSQL and Redis on one machine. See docs/how-to/run-as-a-service.md.
name: signalbox

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-signalbox: &signalbox
  <<: *confined
  environment:
    SIGNALBOX_DATABASE_URL: postgresql://signalbox:${POSTGRES_PASSWORD:?put one in .env}@postgres/signalbox
    SIGNALBOX_REDIS_URL: redis://:${REDIS_PASSWORD:?put one in .env}@redis
  tmpfs: [/tmp]
  networks: [storage, outside]
  # Time to end commands and hand work back. Cut short, a ticket waits for its lease to run out.
  stop_grace_period: 60s
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }

x-worker: &worker
  <<: *signalbox
  build: { context: ../.., dockerfile: deploy/Dockerfile, target: worker }
  env_file: [shared.env]
  # Bubblewrap must make namespaces, mount in them and have a /proc of its own, which an engine's defaults forbid.
  # The alternative, the engine's socket, would make a worker root on this machine, with the router's credentials.
  security_opt: ["no-new-privileges:true", seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]
  # Sandboxes get no cgroup in here, so these bound them all together. Allow for slots x memory_mb.
  mem_limit: 10g
  pids_limit: 4096
  healthcheck:
    test: [CMD, signalbox, work, --check]
    interval: 30s
    timeout: 20s
    start_period: 60s

services:
  router:
    <<: *signalbox
    build: { context: ../.., dockerfile: deploy/Dockerfile, target: router }
    env_file: [shared.env, router.env]
    volumes: ["./config:/etc/signalbox:ro", "router:/var/lib/signalbox"]
    # Plain HTTP, so only for this machine and a proxy on it that ends TLS.
    ports: ["127.0.0.1:8700:8700"]
    healthcheck:
      test: [CMD, python3, -c, "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8700); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
      interval: 10s
      timeout: 10s
      start_period: 60s

  # Not replicas of one service, which would share a volume: each host needs a data_dir of its own.
  worker-1:
    <<: *worker
    volumes: ["./config:/etc/signalbox:ro", "worker-1:/var/lib/signalbox"]

  worker-2:
    <<: *worker
    volumes: ["./config:/etc/signalbox:ro", "worker-2:/var/lib/signalbox"]

  postgres:
    <<: *confined
    image: postgres:17
    user: postgres
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put one in .env}
    volumes: ["./role.sql:/docker-entrypoint-initdb.d/role.sql:ro", "ledger:/var/lib/postgresql/data"]
    read_only: false # for its socket: runc would make a tmpfs there root's
    shm_size: 256m
    networks: [storage]
    healthcheck:
      # Over TCP, because the server that runs role.sql answers on the socket before it is done.
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 5s
      start_period: 60s

  redis:
    <<: *confined
    image: redis:8
    user: redis
    # It holds only wake-ups, which routers make again from the ledger, so it saves nothing.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?put one in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?put one in .env}
    tmpfs: ["/data:mode=1777"]
    networks: [storage]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s

networks:
  storage: { internal: true }
  outside: {}

volumes:
  ledger: {}
  router: {}
  worker-1: {}
  worker-2: {}
