# The configuration of the containers in docker-compose.yml, which sets these variables. Put your own in .env.

providers:
  local:
    type: ollama
    base_url: ${OLLAMA_BASE_URL}
  mock:
    type: mock

models:
  mock: mock/echo
  "*": local/*

state: ${TOLKA_STATE}
