FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/echosphere \
    && /opt/echosphere/bin/pip install --no-cache-dir --constraint requirements.lock .

FROM python:3.11-slim
COPY --from=build /opt/echosphere /opt/echosphere
RUN useradd --system --uid 10001 --home-dir /data echosphere \
    && install -d -o echosphere /data /var/cache/echosphere
ENV PATH=/opt/echosphere/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/echosphere \
    ECHOSPHERE_DATA_DIR=/data \
    ECHOSPHERE_HOST=0.0.0.0
USER 10001
WORKDIR /data
# On a processor like the builder's, the first start then has nothing to compile.
RUN python -c "from echosphere.recognition.warm_up import warm_up; warm_up()"
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=120s \
    CMD ["python", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8000/readyz')"]
ENTRYPOINT ["echosphere"]
CMD ["serve"]
