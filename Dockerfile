# An image for deploy.kubernetes.runner_image, or for running bench itself in a cluster.
# It is built without cgo, so it reads cards through dcgm-exporter and not NVML.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
RUN CGO_ENABLED=0 GOOS=linux GOARCH=$TARGETARCH go build -trimpath -o /bench ./cmd/bench

FROM gcr.io/distroless/static-debian13:nonroot
COPY --from=build /bench /usr/local/bin/bench
WORKDIR /home/nonroot
ENTRYPOINT ["bench"]
