# An image that can build PyTorch and run checks. For a GPU, give a Debian or Ubuntu base with the vendor's toolkit:
#   docker build --build-arg BASE=nvidia/cuda:12.8.1-cudnn-devel-ubuntu24.04 -t bisect-acc:cuda .
ARG BASE=debian:bookworm-slim
FROM ${BASE}

RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      ca-certificates ccache g++ git libgl1 libglib2.0-0 make python3 python3-dev python3-venv zip \
 && rm -rf /var/lib/apt/lists/* \
 && git config --system --add safe.directory '*'

COPY pyproject.toml README.md /src/
COPY bisect_tool /src/bisect_tool
COPY recipes /src/recipes
RUN python3 -m venv /opt/bisect-acc \
 && /opt/bisect-acc/bin/pip install --no-cache-dir "/src[s3]" \
 && rm -rf /src

ENV PATH=/opt/bisect-acc/bin:$PATH BISECT_ACC_CACHE=/cache
VOLUME /cache
WORKDIR /project
ENTRYPOINT ["bisect-acc"]
