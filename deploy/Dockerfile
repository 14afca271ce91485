# From the root of the checkout: docker build --file deploy/Dockerfile .
FROM rust:1.95-alpine AS build
RUN apk add --no-cache musl-dev
WORKDIR /source
COPY . .
RUN cargo build --locked --release --package tenancy-cli

# Charts and Go templates need Helm.
FROM rust:1.95-alpine AS helm
ARG TARGETARCH
ARG FILE=helm-v4.2.0-linux-$TARGETARCH.tar.gz
RUN wget https://get.helm.sh/$FILE https://get.helm.sh/$FILE.sha256sum \
 && sha256sum -c $FILE.sha256sum \
 && tar -xzf $FILE --strip-components=1

FROM gcr.io/distroless/static:nonroot
COPY --from=build /source/target/release/tenancy /usr/local/bin/
COPY --from=helm /helm /usr/local/bin/
ENTRYPOINT ["tenancy"]
