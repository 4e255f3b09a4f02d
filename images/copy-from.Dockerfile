# A runner that takes a pushed pack. Give each further provider a FROM and a COPY of its own:
# they merge into one store, and upgrading one changes one layer.

# The `launcher` stage of the Dockerfile beside this one.
ARG LAUNCHER_IMAGE=registry.example.com/acpack/launcher:0.1.0
ARG PACK_IMAGE=registry.example.com/packs/pi:0.84.2

FROM ${PACK_IMAGE} AS pack

FROM ${LAUNCHER_IMAGE}
COPY --from=pack / /opt/acpack/store/
RUN pack verify
