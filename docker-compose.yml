# `docker compose up`, then open http://127.0.0.1:8000
services:
  foveate:
    build: .
    ports:
      - 127.0.0.1:8000:8000
    environment:
      # Safe only because the port is published on loopback. Before you publish it further,
      # remove this line and set FOVEATE_API_KEY.
      FOVEATE_ALLOW_NO_KEY: "true"
      FOVEATE_API_KEY: ${FOVEATE_API_KEY:-}
      FOVEATE_ALLOWED_HOSTS: foveate
      FOVEATE_MODELS_DIR: /models
    volumes:
      - data:/data
      - weights:/weights
      - ./models:/models:ro
    init: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 35s # longer than FOVEATE_DRAIN_SECONDS
    restart: unless-stopped

volumes:
  data:
  weights:
