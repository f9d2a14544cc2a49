FROM python:3.13-slim AS build
WORKDIR /src
COPY requirements/build.txt requirements/image.txt ./
RUN pip install --require-hashes --requirement build.txt
RUN python -m venv --without-pip /opt/tolka
RUN pip --python /opt/tolka/bin/python install --require-hashes --requirement image.txt
COPY . .
RUN pip wheel --no-deps --no-build-isolation --wheel-dir dist .
RUN pip --python /opt/tolka/bin/python install --no-deps dist/*.whl

FROM python:3.13-slim
RUN useradd --uid 10001 --create-home --home-dir /var/lib/tolka tolka
COPY --from=build /opt/tolka /opt/tolka
ENV PATH=/opt/tolka/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
WORKDIR /var/lib/tolka
EXPOSE 4000
HEALTHCHECK --interval=10s --start-period=20s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 4000); c.request('GET', '/health'); assert c.getresponse().status == 200"]
ENTRYPOINT ["tolka"]
# Without keys in the configuration, this address needs --allow-anonymous as well.
CMD ["serve", "--host", "0.0.0.0"]
