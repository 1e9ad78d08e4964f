# Two images: --target server holds only Rankyard, and --target agent also Python and PyTorch, for its jobs.
ARG GO_IMAGE=golang:1.26-bookworm
ARG DEBIAN_IMAGE=debian:bookworm-slim
ARG PYTHON_IMAGE=python:3.12-slim-bookworm

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /rankyard ./cmd/rankyard

FROM ${DEBIAN_IMAGE} AS server
# For webhooks and databases with TLS.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
RUN groupadd --gid 7420 rankyard && useradd --uid 7420 --gid 7420 --create-home rankyard
COPY --from=build /rankyard /usr/local/bin/
USER 7420:7420
ENTRYPOINT ["rankyard"]
CMD ["server"]

FROM ${PYTHON_IMAGE} AS agent
# Empty for pip's default build of PyTorch, which uses CUDA.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN pip install --no-cache-dir ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} torch
COPY deploy/compose/requirements.txt /usr/local/share/
RUN pip install --no-cache-dir --requirement /usr/local/share/requirements.txt
RUN groupadd --gid 7420 rankyard && useradd --uid 7420 --gid 7420 --create-home rankyard
COPY --from=build /rankyard /usr/local/bin/
USER 7420:7420
WORKDIR /home/rankyard
ENTRYPOINT ["rankyard"]
CMD ["agent"]
