# TLS in front, with a certificate that Caddy obtains: docker compose -f compose.yaml -f compose.tls.yaml up -d
services:
  web:
    ports: !reset []
    environment:
      FOLDSTACK_TRUSTED_PROXY: "*" # safe now that only the Compose network reaches it

  proxy:
    image: caddy:2
    restart: unless-stopped
    command: [caddy, reverse-proxy, --from, "${FOLDSTACK_PUBLIC_URL:?set it in docker/.env}", --to, "web:8000"]
    ports: ["80:80", "443:443"]
    volumes: ["certificates:/data"]
    depends_on:
      web: {condition: service_healthy}

volumes:
  certificates:
