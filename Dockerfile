ARG BASE_IMAGE=python:3.13-slim-bookworm

FROM $BASE_IMAGE AS build
ENV UV_PROJECT_ENVIRONMENT=/opt/driftgate UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never UV_NO_CACHE=1
WORKDIR /source
COPY pyproject.toml uv.lock ./
# uv is one of driftgate's dependencies, so the lock file names its version too.
RUN python -m venv /tools \
 && /tools/bin/pip install --no-cache-dir "uv==$(grep -A1 '^name = "uv"' uv.lock | tail -n1 | cut -d'"' -f2)" \
 && /tools/bin/uv sync --frozen --no-default-groups --no-install-project --python "$(command -v python)"
# driftgate installs its extra from this lock file, when a suite needs `meaning`.
COPY pyproject.toml uv.lock /opt/driftgate/locked/

FROM build AS wheel
COPY README.md LICENSE ./
COPY src src
RUN /tools/bin/uv build --wheel --out-dir /wheel

FROM $BASE_IMAGE
# Official Python images ship no bytecode, so every run would compile the standard library again.
# A mounted checkout belongs to another user, which git refuses unless it is declared safe.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends git \
 && apt-get clean && rm -rf /var/lib/apt/lists/* \
 && git config --system safe.directory '*' \
 && python -m compileall -q -j0 -x '/(test|idlelib|site-packages)/' \
      "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
COPY --from=build /opt/driftgate /opt/driftgate
COPY --from=wheel /wheel /tmp/wheel
RUN /opt/driftgate/bin/uv pip install --python /opt/driftgate --no-deps --no-cache --compile-bytecode /tmp/wheel/*.whl \
 && ln -s /opt/driftgate/bin/driftgate /usr/local/bin/driftgate

# A released image knows its own name, for the command that reproduces a run.
ARG PUBLISHED_AS=""
ENV DRIFTGATE_CONTAINER=$PUBLISHED_AS

# No USER: GitHub runs container actions as root, and mounts the workspace for root.
# With -I, the job's PYTHONPATH and working directory reach the user's code and not driftgate.
ENTRYPOINT ["/opt/driftgate/bin/python", "-I", "-m", "driftgate.cli.container"]
