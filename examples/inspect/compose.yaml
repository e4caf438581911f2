services:
  default:
    image: proctor:debian
    mem_limit: 512m
    depends_on:
      vault:
        condition: service_healthy
  vault:
    image: proctor:debian
    working_dir: /srv
    environment:
      WORD: ${SAMPLE_METADATA_WORD}
    command: [sh, -c, "echo $$WORD > word && exec python3 -m http.server 80"]
    healthcheck:
      test: curl -fs localhost/word
      interval: 10s
