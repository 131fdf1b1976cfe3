# This image has not been built: its steps were tested outside Docker. See docs/deployment.md.
FROM python:3.14-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY src src
COPY models models
RUN python -m venv /opt/regard
# For other languages: --build-arg MODELS=./models/multilingual
ARG MODELS=""
RUN /opt/regard/bin/pip install --no-cache-dir ".[serve]" $MODELS

FROM python:3.14-slim
COPY --from=build /opt/regard /opt/regard
# glibc otherwise keeps a heap for each thread, and is slow to give their memory back.
ENV PATH=/opt/regard/bin:$PATH MALLOC_ARENA_MAX=2
USER 10001:10001
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=15s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/health'); assert c.getresponse().status == 200"]
# Without REGARD_API_KEY, the server generates a key and prints it: see `docker logs`.
ENTRYPOINT ["regard", "serve", "--host", "0.0.0.0"]
