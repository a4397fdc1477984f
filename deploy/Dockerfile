# From the repository's root: docker build --file deploy/Dockerfile --tag tab .
FROM rust:1.95-trixie AS build
WORKDIR /src
COPY . .
RUN cargo install --locked --path . --root /built

FROM debian:trixie-slim
# `tab backup` runs pg_dump, which must be no older than the server: this one is 17.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates postgresql-client-17 \
    && rm -rf /var/lib/apt/lists/* \
    && install --directory --owner 10001 --group 10001 --mode 700 /var/lib/tab
COPY --from=build /built/bin/ /usr/local/bin/
USER 10001:10001
# The folder of gateway.toml and its secrets.
WORKDIR /var/lib/tab
EXPOSE 8402
HEALTHCHECK CMD ["tab", "health"]
ENTRYPOINT ["tab"]
CMD ["serve", "--listen", "0.0.0.0:8402"]
