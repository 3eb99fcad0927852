FROM --platform=$BUILDPLATFORM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION=devel
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/ ./cmd/shapeloom

# The binary is static. Alpine adds the certificate authorities, and wget for health checks.
FROM alpine:3.23
COPY --from=build /out/shapeloom /usr/local/bin/
COPY examples/airports.csv CREDITS.md /examples/
# A new volume takes its owner from the folder that it is mounted on.
RUN adduser -D -H -u 10001 shapeloom && mkdir /data && chown shapeloom /data
USER 10001:10001
WORKDIR /data
ENTRYPOINT ["shapeloom"]
CMD ["--help"]
