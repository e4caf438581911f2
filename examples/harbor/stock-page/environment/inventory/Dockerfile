FROM debian:bookworm-slim
RUN command -v busybox || (apt-get update && apt-get install -y busybox)
COPY stock /srv/stock
USER nobody
CMD ["busybox", "httpd", "-f", "-p", "8000", "-h", "/srv"]
