# RECSTORE_API_KEY=<a secret> docker compose up --scale worker=2

x-recstore: &recstore
  build: .
  restart: unless-stopped
  depends_on:
    redis:
      condition: service_healthy

services:
  redis:
    image: redis:8
    command: ["redis-server", "--appendonly", "yes", "--maxmemory-policy", "noeviction"]
    restart: unless-stopped
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis-data:/data"]
    healthcheck:
      test: ["CMD-SHELL", "redis-cli ping | grep -q PONG"]
      interval: 2s
      timeout: 2s
      retries: 60

  worker:
    <<: *recstore
    command: ["worker"]
    environment:
      RECSTORE_URL: redis://redis:6379
      RECSTORE_NAMESPACE: ${RECSTORE_NAMESPACE:-default}

  api:
    <<: *recstore
    # Inside a container the server must listen on all addresses, so it refuses to start without a key.
    command: ["serve", "--host", "0.0.0.0", "--port", "8000"]
    restart: on-failure:3
    ports: ["127.0.0.1:8000:8000"]
    environment:
      RECSTORE_URL: redis://redis:6379
      RECSTORE_NAMESPACE: ${RECSTORE_NAMESPACE:-default}
      RECSTORE_API_KEY: ${RECSTORE_API_KEY:-}

volumes:
  redis-data:
