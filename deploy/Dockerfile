# Three images, chosen with --target: sandbox, worker and router. Build from the repository's root.
# Everything comes from Debian or as a wheel, so the same file serves amd64 and arm64.
ARG BASE=debian:trixie-slim

FROM ${BASE} AS system
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git python3 python3-venv tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/signalbox --no-create-home signalbox \
    && install --directory --owner signalbox --group signalbox --mode 0700 /var/lib/signalbox
ENV LANG=C.UTF-8


FROM system AS build
# Add "embeddings" for local embeddings, and "azure", "bedrock" or "google" for that cloud's models: "media,bedrock".
ARG EXTRAS=media
COPY . /src
RUN python3 -m venv /opt/signalbox \
    && /opt/signalbox/bin/pip install --no-cache-dir --constraint /src/requirements.txt "/src[${EXTRAS}]"


# What a model's commands have to work with. It holds nothing of Signalbox.
FROM system AS sandbox
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        curl g++ golang-go jq make nodejs npm patch pkgconf procps python-is-python3 python3-dev python3-pip unzip xz-utils \
    && rm -rf /var/lib/apt/lists/*
USER 10001:10001


# Bubblewrap shows commands this image's /usr, which is why it starts from the sandbox and keeps Signalbox in /opt.
FROM sandbox AS worker
USER 0
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap util-linux \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/signalbox /opt/signalbox
ENV PATH=$PATH:/opt/signalbox/bin SIGNALBOX_CONFIG=/etc/signalbox/signalbox.toml
USER 10001:10001
WORKDIR /var/lib/signalbox
ENTRYPOINT ["tini", "--", "signalbox"]
CMD ["work"]


FROM system AS router
COPY --from=build /opt/signalbox /opt/signalbox
ENV PATH=$PATH:/opt/signalbox/bin SIGNALBOX_CONFIG=/etc/signalbox/signalbox.toml
USER 10001:10001
WORKDIR /var/lib/signalbox
EXPOSE 8700
ENTRYPOINT ["tini", "--", "signalbox"]
CMD ["serve"]
