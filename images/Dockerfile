# A non-root runner with the launcher and verified packs. From the repository's root:
#
#   docker build -f images/Dockerfile --build-arg CANDIDATE_PROVIDERS=pi -t acpack-runner .
#
# It builds for linux/amd64 and for linux/arm64: the programs and the packs are those of the platform that is built.

# The base's C library must be no older than that of the Rust image.
ARG RUST_IMAGE=docker.io/library/rust:1.94-slim-bookworm
ARG BASE_IMAGE=docker.io/library/debian:bookworm-slim

FROM ${RUST_IMAGE} AS binaries
WORKDIR /src
COPY . .
RUN --mount=type=cache,id=acpack-crates,target=/usr/local/cargo/registry,sharing=locked \
    cargo build --release --locked --workspace --bins \
    && install -D -t /out/bin target/release/launcher target/release/pack

FROM binaries AS packs
ARG CANDIDATE_PROVIDERS=""
RUN --mount=type=cache,id=acpack-downloads,target=/var/cache/acpack \
    --mount=type=secret,id=npmrc,target=/root/.npmrc \
    mkdir /out/store \
    && ACPACK_CACHE=/var/cache/acpack /out/bin/pack build --store /out/store --candidate-providers="${CANDIDATE_PROVIDERS}" \
    && rm -rf /out/store/tmp

# A runner with no pack, for images that take theirs by COPY --from or from a volume.
FROM ${BASE_IMAGE} AS launcher
# What the launcher and the agents need of the system. Make it empty for a base that has no apt.
ARG PACKAGES="ca-certificates git procps"
RUN if [ -n "${PACKAGES}" ]; then \
        apt-get update \
        && apt-get install --yes --no-install-recommends ${PACKAGES} \
        && rm -rf /var/lib/apt/lists/*; \
    fi
# A tmpfs takes the mode of the folder that it covers, but not its owner.
RUN echo 'runner:x:10001:10001::/home/runner:/bin/sh' >> /etc/passwd \
    && echo 'runner:x:10001:' >> /etc/group \
    && install -d -o 10001 -g 10001 /home/runner \
    && install -d -o 10001 -g 10001 -m 1777 /workspace /var/lib/acpack \
    && install -d /opt/acpack/store
COPY --from=binaries /out/bin/ /usr/local/bin/
# The sessions of one container run from one copy of each pack.
ENV ACPACK_STORE=/opt/acpack/store ACPACK_STATE=/var/lib/acpack ACPACK_SNAPSHOT=shared
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /workspace
ENTRYPOINT ["launcher"]
CMD ["doctor"]

FROM launcher AS runner
COPY --from=packs /out/store/ /opt/acpack/store/
RUN pack verify
