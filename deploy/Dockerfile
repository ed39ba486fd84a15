# From the root of a clone: docker build -f deploy/Dockerfile -t reprise-cluster:dev .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETARCH
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -o /image/bin/ ./examples/cluster ./cmd/reprise \
    && mkdir -m 1777 /image/tmp

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /image /
ENV PATH=/bin ADMIN_LISTEN=:8080 REPRISE_ADMIN_URL=localhost:8080
USER 65532:65532
# The other workers, and the dashboard with the probes and metrics.
EXPOSE 7400 8080
# No shell is in between, so the worker gets SIGTERM and drains.
ENTRYPOINT ["/bin/cluster"]
