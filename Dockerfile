FROM python:3.13-slim AS build
# medspaCy's dependencies include C and C++ extensions that may have no wheel.
RUN apt-get update && apt-get install -y --no-install-recommends build-essential \
    && pip install --no-cache-dir uv
ENV UV_PROJECT_ENVIRONMENT=/opt/carecast UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never
WORKDIR /source
COPY pyproject.toml uv.lock ./
RUN uv sync --locked --no-dev --no-install-project
COPY . .
RUN uv sync --locked --no-dev --no-editable

FROM python:3.13-slim
RUN useradd --create-home --uid 10001 carecast \
    && install --directory --owner carecast --mode 700 /data
COPY --from=build /opt/carecast /opt/carecast
ENV PATH=/opt/carecast/bin:$PATH CARECAST_HOME=/data
USER carecast
WORKDIR /data
EXPOSE 8000
CMD ["carecast", "serve", "--host", "0.0.0.0", "--port", "8000"]
