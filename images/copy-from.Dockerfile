# A runner that takes a pushed pack. Give each further provider a FROM and a COPY of its own:
# they merge into one store, and upgrading one changes one layer.

# The `launcher` stage of the Dockerfile beside this one.
ARG LAUNCHER_IMAGE=registry.example.com/acpack/launcher:0.1.0
ARG PACK_IMAGE=registry.example.com/packs/pi:0.84.2

FROM ${PACK_IMAGE} AS pack

FROM ${LAUNCHER_IMAGE}
# What PACK_IMAGE must hold: an address, or a provider's name for what the launcher's catalog pins.
ARG PACK=pi
# The image is checked on its own, since the base's store may have that pack already.
RUN --mount=from=pack,target=/mnt/pack pack verify --store /mnt/pack -- "${PACK}"
COPY --from=pack / /opt/acpack/store/
RUN pack verify
