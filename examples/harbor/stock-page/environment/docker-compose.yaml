services:
  main:
    depends_on:
      inventory:
        condition: service_healthy
  inventory:
    build: ./inventory
    healthcheck:
      test: busybox wget -q -O /dev/null http://localhost:8000/stock
      interval: 2s
      retries: 10
