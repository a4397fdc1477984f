# A gateway on PostgreSQL, behind a proxy that gets its own certificate. Run ./prepare.sh first.
name: tab

x-service: &service
  restart: unless-stopped
  # The owner of ./state, since Tab reads no secret that another user can.
  user: ${TAB_USER:?run ./prepare.sh first}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

services:
  gateway:
    <<: *service
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: [serve, --listen, "0.0.0.0:8402"]
    environment:
      TAB_LOG_FORMAT: json
    volumes:
      - ./state/gateway:/var/lib/tab:ro
      - ./state/backups:/backups
    tmpfs: [/tmp]
    ulimits:
      nofile: 16384
    # Above limits.shutdown_timeout, so that the spends in flight finish.
    stop_grace_period: 8m
    networks: [outside, database]
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    <<: *service
    image: postgres:17
    user: postgres
    environment:
      POSTGRES_USER: tab
      POSTGRES_DB: tab
      POSTGRES_PASSWORD_FILE: /run/secrets/postgres.password
    secrets: [postgres.password]
    volumes:
      - database:/var/lib/postgresql/data
    tmpfs: [/tmp, "/var/run/postgresql:mode=1777"]
    shm_size: 256m
    healthcheck:
      # While it makes its first database, the server listens only on a Unix socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=tab]
      interval: 5s
      start_period: 1m
    stop_grace_period: 1m
    networks: [database]

  # It does not depend on the gateway, so that both are told to stop at once: only the gateway can end a stream of events.
  proxy:
    <<: *service
    image: caddy:2.11
    environment:
      TAB_DOMAIN: ${TAB_DOMAIN:?run ./prepare.sh first}
      TAB_UPSTREAM: gateway:8402
    cap_add: [NET_BIND_SERVICE]
    ports: ["80:80", "443:443"]
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - ./state/proxy:/data
    tmpfs: ["/config:mode=1777"]
    stop_grace_period: 8m
    networks: [outside]

networks:
  outside:
  database:
    internal: true

secrets:
  postgres.password:
    file: ./state/postgres.password

volumes:
  database:
