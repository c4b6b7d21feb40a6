"""S3 servers on loopback: moto, and SeaweedFS for the opt-in tests.

with S3Server() as s3:            # or SeaweedServer(folder)
    project.run("bless", "--store", s3.store, env=s3.env)
    s3.read(); s3.write(data); s3.requests; s3.fail("GET", 403, "AccessDenied")

moto lets anyone do anything. So S3Server refuses, as S3 does, an unknown key, a wrong checksum,
and a put by the role of `s3.read_only_env`. It also matches an ETag as HTTP does, with its quotes.
"""

import base64
import hashlib
import io
import json
import re
import socket
import subprocess
import threading
import time
import uuid
from contextlib import ExitStack

from tests.support.process import sealed_environment

KEY = "stores/driftgate.db"
_ACCESS_KEY, _SECRET_KEY = "dummy-access-key", "dummy-secret-key"
_READ_ONLY_KEY = "dummy-read-only-key"
_START_TIMEOUT_S = 120


class _Bucket:
    def _connect(self, port):
        import boto3
        from botocore.config import Config

        self.url = f"http://127.0.0.1:{port}"
        self.bucket = f"baselines-{uuid.uuid4().hex[:12]}"
        self.store = f"s3://{self.bucket}/{KEY}"
        self.env = {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": _ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": _SECRET_KEY,
            "AWS_DEFAULT_REGION": "us-east-1",
        }
        self.client = boto3.client(
            "s3",
            endpoint_url=self.url,
            aws_access_key_id=_ACCESS_KEY,
            aws_secret_access_key=_SECRET_KEY,
            region_name="us-east-1",
            config=Config(
                retries={"total_max_attempts": 1}, request_checksum_calculation="when_required"
            ),
        )

    def read(self):
        return self.client.get_object(Bucket=self.bucket, Key=KEY)["Body"].read()

    def write(self, data):
        self.client.put_object(Bucket=self.bucket, Key=KEY, Body=data)


class S3Server(_Bucket):
    def __enter__(self):
        from moto.server import create_backend_app
        from werkzeug.serving import WSGIRequestHandler, make_server

        class Quiet(WSGIRequestHandler):
            def log(self, *args):
                pass

        self.requests = []
        self.refusal = _refusal
        """Gives the status and the code with which this bucket refuses a request, if it does."""
        self._faults = []
        self._lock = threading.Lock()
        self._moto = create_backend_app("s3")
        self._http = make_server("127.0.0.1", 0, self._serve, threaded=True, request_handler=Quiet)
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        self._connect(self._http.server_port)
        self.client.create_bucket(Bucket=self.bucket)
        self.read_only_env = {**self.env, "AWS_ACCESS_KEY_ID": _READ_ONLY_KEY}
        self.requests.clear()
        return self

    def __exit__(self, *exception):
        self._http.shutdown()
        self._http.server_close()

    def fail(self, method, status, code, times=1, headers=None, message=None):
        def spoil(serve):
            body = f"<Error><Code>{code}</Code><Message>{message or code}</Message></Error>"
            return body.encode(), status, {"Content-Type": "application/xml", **(headers or {})}

        self._faults += [(method, spoil)] * times

    def truncate(self, times=1):
        def spoil(serve):
            body, status, headers = serve()
            return iter([body[: len(body) // 2]]), status, headers

        self._faults += [("GET", spoil)] * times

    def before(self, method, action):
        """Runs once, ahead of the next such request: a race."""

        def delay(serve):
            action()
            return serve()

        self._faults.append((method, delay))

    def _serve(self, environ, start_response):
        from werkzeug import Request, Response

        def serve():
            # moto checks a condition and writes in two steps, where S3 takes one.
            with self._lock:
                reply = Response.from_app(self._moto, environ, buffered=True)
            return reply.get_data(), reply.status_code, reply.headers

        request = Request(environ)
        environ["wsgi.input"] = io.BytesIO(request.get_data())
        self.requests.append((request.method, dict(request.headers)))
        if refusal := self.refusal(request):
            self.fail(request.method, *refusal)
        fault = next((each for each in self._faults if each[0] == request.method), None)
        if fault:
            self._faults.remove(fault)
        return Response(*(fault[1](serve) if fault else serve()))(environ, start_response)


def _refusal(request):
    key = re.search("Credential=([^/]+)/", request.headers.get("Authorization", ""))
    if not key or (key[1] == _READ_ONLY_KEY and request.method != "GET"):
        return 403, "AccessDenied"
    if key[1] not in (_ACCESS_KEY, _READ_ONLY_KEY):
        return 403, "InvalidAccessKeyId"
    digest = base64.b64encode(hashlib.md5(request.get_data()).digest()).decode()
    if request.headers.get("Content-MD5", digest) != digest:
        return 400, "BadDigest"
    if not request.headers.get("If-Match", '"').startswith('"'):
        return 412, "PreconditionFailed"
    return None


class SeaweedServer(_Bucket):
    """Needs `weed` on PATH."""

    def __init__(self, folder):
        self._folder = folder

    def __enter__(self):
        self._folder.mkdir(parents=True, exist_ok=True)
        credentials = [{"accessKey": _ACCESS_KEY, "secretKey": _SECRET_KEY}]
        identity = {"name": "tests", "credentials": credentials, "actions": ["Admin"]}
        (self._folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        parts = ("s3", "master", "volume", "filer")
        ports = _free_ports(f"{part}.port{kind}" for part in parts for kind in ("", ".grpc"))
        options = {
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "dir": self._folder,
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 64,
            "volume.max": 32,
            "filer.localSocket": "filer.sock",
            "s3.localSocket": "s3.sock",
            "s3.config": "s3.json",
            "s3.port.iceberg": 0,
            **ports,
        }
        with (self._folder / "weed.log").open("wb") as log:
            self._process = subprocess.Popen(
                ["weed", "server", "-s3", *(f"-{name}={value}" for name, value in options.items())],
                cwd=self._folder,
                env=sealed_environment(HOME=self._folder),
                stdout=log,
                stderr=log,
            )
        with ExitStack() as on_failure:
            on_failure.push(self)
            self._connect(ports["s3.port"])
            self._wait_for_bucket()
            on_failure.pop_all()
        return self

    def __exit__(self, *exception):
        self._process.kill()
        self._process.wait()

    def _wait_for_bucket(self):
        from botocore.exceptions import BotoCoreError, ClientError

        deadline = time.monotonic() + _START_TIMEOUT_S
        while self._process.poll() is None and time.monotonic() < deadline:
            try:
                return self.client.create_bucket(Bucket=self.bucket)
            except (BotoCoreError, ClientError):
                time.sleep(0.3)
        raise AssertionError((self._folder / "weed.log").read_text()[-3000:])


def _free_ports(names):
    with ExitStack() as held:
        return {
            name: held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            for name in names
        }
