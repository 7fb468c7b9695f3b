# Set POSTGRES_PASSWORD and REDIS_PASSWORD in .env first: see docs/operators.md.
x-carecast: &carecast
  build: .
  image: carecast
  restart: unless-stopped
  init: true
  stop_grace_period: 60s
  environment:
    CARECAST_DATABASE_URL: postgresql://carecast@postgres:5432/carecast
    PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    CARECAST_REDIS_URL: redis://:${REDIS_PASSWORD:?set REDIS_PASSWORD in .env}@redis:6379/0
    # Passed on from .env where they are set. Add here any other from docs/settings.md.
    CARECAST_PUBLIC_URL: ${CARECAST_PUBLIC_URL:-}
    CARECAST_TIMEZONE: ${CARECAST_TIMEZONE:-}
    CARECAST_LEXICON: ${CARECAST_LEXICON:-}
    CARECAST_MAPPING: ${CARECAST_MAPPING:-}
    CARECAST_METRICS_TOKEN: ${CARECAST_METRICS_TOKEN:-}
    CARECAST_OIDC_ISSUER: ${CARECAST_OIDC_ISSUER:-}
    CARECAST_OIDC_CLIENT_ID: ${CARECAST_OIDC_CLIENT_ID:-}
    CARECAST_OIDC_CLIENT_SECRET: ${CARECAST_OIDC_CLIENT_SECRET:-}
    CARECAST_WEBHOOK_URL: ${CARECAST_WEBHOOK_URL:-}
    CARECAST_WEBHOOK_SECRET: ${CARECAST_WEBHOOK_SECRET:-}
    CARECAST_SMTP_URL: ${CARECAST_SMTP_URL:-}
    CARECAST_DIGEST_FROM: ${CARECAST_DIGEST_FROM:-}
    CARECAST_DIGEST_TO: ${CARECAST_DIGEST_TO:-}
  volumes:
    - home:/data
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_healthy

x-health: &health
  interval: 15s
  timeout: 10s
  retries: 5
  start_period: 60s

services:
  api:
    <<: *carecast
    command: [carecast, serve, --host, 0.0.0.0, --port, "8000"]
    ports:
      # For a proxy on this machine that adds TLS.
      - 127.0.0.1:8000:8000
    healthcheck:
      <<: *health
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:8000/readyz")

  worker:
    <<: *carecast
    command: [carecast, worker, --concurrency, "${WORKER_CONCURRENCY:-2}"]
    healthcheck:
      <<: *health
      test: [CMD, carecast, jobs, ping]

  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256m
    # Terse errors with no statement: the details of an error can quote a row.
    command:
      - postgres
      - --log_error_verbosity=terse
      - --log_min_error_statement=panic
      - --shared_buffers=512MB
      - --max_wal_size=4GB
    environment:
      POSTGRES_USER: carecast
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      <<: *health
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, carecast]

  redis:
    image: redis:7.2
    restart: unless-stopped
    # Nothing is saved: the database's ledger replaces whatever Redis loses.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set REDIS_PASSWORD in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set REDIS_PASSWORD in .env}
    healthcheck:
      <<: *health
      test: [CMD-SHELL, redis-cli -p 6379 ping | grep -q PONG]

volumes:
  database:
  home:
