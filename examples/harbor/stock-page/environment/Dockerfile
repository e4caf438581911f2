FROM debian:bookworm-slim
RUN command -v busybox || (apt-get update && apt-get install -y busybox)
WORKDIR /app
