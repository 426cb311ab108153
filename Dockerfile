# Any Debian-based image with python3 (3.11 or later) and its venv module will do as the base.
ARG BASE_IMAGE=python:3.11-slim-bookworm

FROM ${BASE_IMAGE} AS build
RUN python3 -m venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH PIP_NO_CACHE_DIR=1
ARG PIP_CERT
COPY constraints.txt pyproject.toml README.md LICENSE /source/
COPY bidsdecode /source/bidsdecode
COPY plugins/bidsdecode_plugins /source/plugins/bidsdecode_plugins
RUN pip install --no-compile --constraint /source/constraints.txt "/source[dask]"
# Image layers round the times of files, which would outdate bytecode that is checked by time.
RUN python -m compileall -q -f -j 0 --invalidation-mode unchecked-hash /opt/venv/lib
# Kernels are built for one level of processor, so that the cache holds on every machine.
ARG CPU_NAME=x86-64-v3
ENV NUMBA_CPU_NAME=${CPU_NAME} NUMBA_CPU_FEATURES=""
RUN python -m bidsdecode_plugins.precompile && chmod -R a+rX /opt/venv

FROM ${BASE_IMAGE}
ARG CPU_NAME=x86-64-v3
LABEL org.opencontainers.image.title="bidsdecode" \
      org.opencontainers.image.description="A BIDS App for fMRI decoding" \
      org.opencontainers.image.version="0.1.0" \
      org.opencontainers.image.licenses="MIT"
# The official images ship the standard library without its bytecode.
RUN python3 -m compileall -q -f -j 0 --invalidation-mode unchecked-hash -x '/(test|lib2to3)/' \
    "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
COPY --from=build /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH \
    PYTHONNOUSERSITE=1 \
    PYTHONDONTWRITEBYTECODE=1 \
    NUMBA_CPU_NAME=${CPU_NAME} \
    NUMBA_CPU_FEATURES="" \
    NUMBA_CACHE_LOCATOR_CLASSES=bidsdecode.compiled.BuiltIn
ENTRYPOINT ["/opt/venv/bin/bidsdecode"]
