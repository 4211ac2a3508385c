FROM python:3.12-slim

COPY pyproject.toml README.md /src/
COPY recstore /src/recstore
COPY worker /src/worker
RUN pip install --no-cache-dir /src && rm -r /src && useradd --create-home recstore

USER recstore
WORKDIR /home/recstore
# Compiling the kernels now lets a container be ready in seconds.
RUN python -c "from recstore_worker.warm_up import warm_up; warm_up()"

ENTRYPOINT ["recstore"]
CMD ["worker"]
