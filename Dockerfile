FROM python:3.14-slim AS build
RUN python -m venv /opt/foveate
WORKDIR /source
# The dependencies first, in a layer of their own that a change to the code does not rebuild.
COPY pyproject.toml constraints.txt ./
RUN python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" > requirements.txt
RUN /opt/foveate/bin/pip install --no-cache-dir --constraint constraints.txt --requirement requirements.txt
COPY . .
RUN /opt/foveate/bin/pip install --no-cache-dir --no-deps .

FROM python:3.14-slim
RUN useradd --uid 1000 --create-home foveate && install -d -o foveate -g foveate /data /weights
COPY --from=build /opt/foveate /opt/foveate
ENV PATH=/opt/foveate/bin:$PATH FOVEATE_DATA_DIR=/data FOVEATE_WEIGHTS_DIR=/weights
USER 1000
WORKDIR /data
# `--build-arg WEIGHTS=true` makes an image that needs no network.
ARG WEIGHTS=false
RUN if [ "$WEIGHTS" = true ]; then foveate download; fi
VOLUME ["/data", "/weights"]
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import http.client as h, sys; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/ready'); sys.exit(c.getresponse().status != 200)"]
# It refuses this address until it is given FOVEATE_API_KEY, or FOVEATE_ALLOW_NO_KEY.
CMD ["foveate", "serve", "--host", "0.0.0.0"]
