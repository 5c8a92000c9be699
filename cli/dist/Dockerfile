# An image whose commands run supervised. From the project's root:
#
#   docker build -f cli/dist/Dockerfile -t agenttrace .
#   docker run --rm -it -v "$PWD:/work" agenttrace sh
#
# Add your agent in the second stage, and give its command in place of sh.
FROM debian:12 AS build
RUN apt-get update && apt-get install -y --no-install-recommends dpkg-dev file
COPY . /src
RUN BUILD_DIR=/build /src/dev build && cmake --build /build --target dist && cd /build && cpack -G DEB

FROM debian:12-slim
COPY --from=build /build/agenttrace_*.deb /tmp/agenttrace.deb
RUN apt-get update && apt-get install -y --no-install-recommends /tmp/agenttrace.deb ca-certificates git \
    && rm -rf /tmp/agenttrace.deb /var/lib/apt/lists/*
RUN useradd --create-home --uid 1000 agent && install -d -o agent /work
USER agent
WORKDIR /work
ENTRYPOINT ["agenttrace", "run", "--policy", "container", "--"]
CMD ["bash"]
