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
RUN pack verify --store /mnt/pack -- "${PACK}"

FROM ${LAUNCHER_IMAGE}
COPY --from=checked /mnt/pack/ /opt/acpack/store/
RUN pack verify
