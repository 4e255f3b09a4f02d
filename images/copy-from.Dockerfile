# A runner that takes a pushed pack. For a further provider, build it again with the result as
# LAUNCHER_IMAGE: the packs merge into one store, and each is one layer.

# The `launcher` stage of the Dockerfile beside this one.
ARG LAUNCHER_IMAGE=registry.example.com/acpack/launcher:0.1.0
ARG PACK_IMAGE=registry.example.com/packs/pi:0.84.2

FROM ${PACK_IMAGE} AS pack

# The image is checked apart from the base's store, which may have the expected pack already. It is
# copied and not mounted, since podman can take a RUN from its cache although the mount has changed.
FROM ${LAUNCHER_IMAGE} AS checked
# What PACK_IMAGE must hold: an address, or a provider's name for what the launcher's catalog pins.
ARG PACK=pi
COPY --from=pack / /mnt/pack/
# Only that pack goes on, verified, into a new store. The image may hold anything beside it.
USER 0:0
RUN pack export --store /mnt/pack -o /mnt/pack.tar.zst -- "${PACK}" \
    && pack import --store /mnt/checked /mnt/pack.tar.zst

FROM ${LAUNCHER_IMAGE}
COPY --from=checked /mnt/checked/v1/ /opt/acpack/store/v1/
RUN pack verify
