# docker compose up                        Tolka on 127.0.0.1:4000, beside an Ollama with a starter model
# docker compose up replica-1 replica-2    two replicas on 4001 and 4002, which share their state in Valkey

x-gateway: &gateway
  build: .
  # No keys are needed, since the ports are published on 127.0.0.1 only. Add keys before you change that.
  command: [serve, --host, 0.0.0.0, --allow-anonymous]
  env_file:
    - path: .env
      required: false
  volumes:
    # A folder, because a file mounted alone does not follow an editor that replaces it.
    - ./docker:/etc/tolka:ro
    - tolka:/var/lib/tolka
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 40s
  restart: unless-stopped

x-environment: &environment
  OLLAMA_BASE_URL: http://ollama:11434
  TOLKA_CONFIG: /etc/tolka/config.yaml
  TOLKA_STATE: /var/lib/tolka/tolka.db

x-replica: &replica
  <<: *gateway
  profiles: [replicas]
  environment:
    <<: *environment
    TOLKA_STATE: redis://valkey:6379
  depends_on:
    starter: {condition: service_completed_successfully}
    valkey: {condition: service_healthy}

services:
  tolka:
    <<: *gateway
    environment: *environment
    ports: ["127.0.0.1:${TOLKA_PORT:-4000}:4000"]
    depends_on:
      starter: {condition: service_completed_successfully}

  ollama:
    image: &ollama ollama/ollama:${OLLAMA_VERSION:-0.24.0}
    volumes: ["ollama:/root/.ollama"]
    healthcheck:
      test: [CMD, ollama, list]
      interval: 5s
      start_period: 60s
    restart: unless-stopped

  starter: # pulls the first model, unless it is there
    image: *ollama
    entrypoint: [sh, -c, 'ollama show "$$MODEL" >/dev/null 2>&1 || ollama pull "$$MODEL"']
    environment:
      OLLAMA_HOST: http://ollama:11434
      MODEL: ${STARTER_MODEL:-smollm2:360m}
    depends_on:
      ollama: {condition: service_healthy}

  replica-1:
    <<: *replica
    ports: ["127.0.0.1:4001:4000"]

  replica-2:
    <<: *replica
    ports: ["127.0.0.1:4002:4000"]

  valkey:
    image: valkey/valkey:9-alpine
    profiles: [replicas]
    # Keys and usage must outlive a restart. It has no password, so its port is not published.
    command: [valkey-server, --appendonly, "yes", --protected-mode, "no"]
    volumes: ["valkey:/data"]
    healthcheck:
      test: [CMD, valkey-cli, ping]
      interval: 5s
    restart: unless-stopped

volumes:
  ollama:
  tolka:
  valkey:
