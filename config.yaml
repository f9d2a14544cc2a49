# Check this file with `tolka check --config config.yaml`. docs/configuration.md has every setting.

providers:
  local:
    type: ollama
    base_url: ${OLLAMA_BASE_URL:-http://127.0.0.1:11434}
  mock:
    type: mock # needs no model: it echoes

models: # the names that callers may ask for; an exact name beats a pattern
  # gpt-4o: local/qwen3:8b
  mock: mock/echo
  "*": local/* # every model of that Ollama, under its own name
