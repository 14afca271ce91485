# From the root of the checkout: docker build --file deploy/Dockerfile .
# If templates use Helm or Go templates, copy `helm` into /usr/local/bin as well.
FROM rust:1.95-alpine AS build
RUN apk add --no-cache musl-dev
WORKDIR /source
COPY . .
RUN cargo build --locked --release --package tenancy-cli

FROM gcr.io/distroless/static:nonroot
COPY --from=build /source/target/release/tenancy /usr/local/bin/
ENTRYPOINT ["tenancy"]
