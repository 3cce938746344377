# Foldstack on PostgreSQL and Redis. Copy env.example to .env, fill it in, and run `docker compose up -d`.
name: foldstack

x-role: &role
  image: foldstack:local
  pull_policy: never
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
    - path: .env
      required: false
  environment:
    DATABASE_URL: postgresql://foldstack:${POSTGRES_PASSWORD:?set it in docker/.env}@postgres:5432/foldstack
    REDIS_URL: redis://:${REDIS_PASSWORD:?set it in docker/.env}@redis:6379/0
    FOLDSTACK_SECRET_KEY: ${FOLDSTACK_SECRET_KEY:?set it in docker/.env}
    FOLDSTACK_LOG_LEVEL: ${FOLDSTACK_LOG_LEVEL:-INFO}
    FOLDSTACK_PULSE_FILE: /tmp/pulse
  volumes: ["data:/data"]
  logging:
    driver: local
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}
  healthcheck:
    test: ["CMD-SHELL", "find $$FOLDSTACK_PULSE_FILE -mmin -1 | grep -q ."]
    interval: 15s
    start_period: 60s

services:
  migrate:
    <<: *role
    build: {context: .., dockerfile: docker/Dockerfile}
    pull_policy: build
    command: [foldstack, migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck: {disable: true}

  web:
    <<: *role
    command: [foldstack, web, --host, 0.0.0.0, --port, "8000"]
    ports: ["${FOLDSTACK_PUBLISH:-127.0.0.1:8000}:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 15s
      start_period: 60s

  score-worker:
    <<: *role
    command: [foldstack, worker, --queue, score]

  refit-worker:
    <<: *role
    command: [foldstack, worker, --queue, refit]

  train-worker:
    <<: *role
    command: [foldstack, worker, --queue, train]

  beat:
    <<: *role
    command: [foldstack, beat]

  postgres:
    image: postgres:15-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: foldstack
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in docker/.env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP: while the image sets itself up, a temporary server answers on the socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, foldstack]
      interval: 5s
      start_period: 60s

  redis:
    image: redis:7-bookworm
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --requirepass, "${REDIS_PASSWORD:?set it in docker/.env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in docker/.env}
    volumes: ["redis:/data"]
    healthcheck:
      test: ["CMD-SHELL", "redis-cli ping | grep -q PONG"]
      interval: 5s

volumes:
  data:
  postgres:
  redis:
