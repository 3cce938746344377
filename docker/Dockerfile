# One image for every role. Build it from the repository's root: docker build -f docker/Dockerfile .
FROM python:3.11-slim-bookworm AS build
RUN python -m venv /opt/foldstack
COPY requirements.txt /source/
RUN /opt/foldstack/bin/pip install --no-cache-dir -r /source/requirements.txt
COPY . /source
RUN /opt/foldstack/bin/pip install --no-cache-dir --no-deps /source

FROM python:3.11-slim-bookworm
# LightGBM needs OpenMP.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home foldstack \
    && install -d -o foldstack -g foldstack -m 700 /data
COPY --from=build /opt/foldstack /opt/foldstack
ENV PATH=/opt/foldstack/bin:$PATH FOLDSTACK_HOME=/data PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
CMD ["foldstack", "serve", "--host", "0.0.0.0"]
