# Two servers and two workers that share PostgreSQL and an S3 store. See docs/deployment.md.
#
#   export FOVEATE_API_KEY=… DATABASE_PASSWORD=… STORAGE_SECRET=…    (each: openssl rand -hex 24)
#   docker compose -f docker-compose.cluster.yml up
name: foveate-cluster

x-foveate: &foveate
  build: .
  environment:
    FOVEATE_API_KEY: ${FOVEATE_API_KEY:?set a key}
    FOVEATE_READ_KEY: ${FOVEATE_READ_KEY:-}
    FOVEATE_DATABASE_URL: postgresql://foveate:${DATABASE_PASSWORD:?set a password}@database/foveate
    FOVEATE_STORAGE_URL: s3://foveate
    FOVEATE_MODELS_DIR: /models
    AWS_ENDPOINT_URL: http://storage:8333
    AWS_REGION: us-east-1
    AWS_ACCESS_KEY_ID: foveate
    AWS_SECRET_ACCESS_KEY: ${STORAGE_SECRET:?set a secret}
  volumes: # /data holds only caches here, so each container has one of its own
    - weights:/weights
    - ./models:/models:ro
  depends_on:
    database: {condition: service_healthy}
    storage: {condition: service_healthy}
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 35s # longer than FOVEATE_DRAIN_SECONDS
  restart: unless-stopped

services:
  server:
    <<: *foveate
    command: [foveate, serve, --host, 0.0.0.0, --no-worker]
    deploy: {replicas: 2}
    ports: # one port for each replica; put your load balancer, with TLS, in front of them
      - 127.0.0.1:8000-8001:8000

  worker:
    <<: *foveate
    command: [foveate, worker]
    deploy: {replicas: 2}
    healthcheck: {disable: true} # the image's check asks a server

  database:
    image: pgvector/pgvector:0.8.1-pg18
    command: [postgres, -c, shared_buffers=512MB, -c, maintenance_work_mem=512MB, -c, max_connections=200]
    shm_size: 1gb # for building an index in parallel
    environment:
      POSTGRES_USER: foveate
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?set a password}
    volumes:
      - database:/var/lib/postgresql
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, foveate]
      interval: 2s
      retries: 30
    restart: unless-stopped

  storage: # it makes the bucket at the first write
    image: chrislusf/seaweedfs:4.18
    command: [server, -s3, -dir=/data, -ip=storage, -ip.bind=0.0.0.0, -master.telemetry=false, -volume.max=0, -master.volumeSizeLimitMB=1024]
    environment:
      AWS_ACCESS_KEY_ID: foveate
      AWS_SECRET_ACCESS_KEY: ${STORAGE_SECRET:?set a secret}
    volumes:
      - storage:/data
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  database:
  storage:
  weights:
