"""A store that is one S3 object: read it, add our rows, put it back unless it has changed."""

import base64
import hashlib
import random
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING

import boto3
import botocore.session
from botocore import exceptions
from botocore.config import Config
from botocore.configprovider import ConfigChainFactory
from botocore.exceptions import ClientError

from driftgate.core.diagnostics import NoVerdict, no_verdict
from driftgate.store.database import Database
from driftgate.store.remote import Presence

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

_RACES = 40
_TRIES = 6
_CONNECT_TIMEOUT_S = 3
_GET_TIMEOUT_S = 8
# A put may wait its turn behind its rivals: SeaweedFS lets about one through a second.
_PUT_TIMEOUT_S = 60
# NoSuchKey: the object that we meant to replace was deleted.
_OTHER_ETAG = ("PreconditionFailed", "412")
_LOST_RACE = (*_OTHER_ETAG, "ConditionalRequestConflict", "409", "NoSuchKey")
_CHECK_CREDENTIALS = "check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN"
_FIXES = {
    "NoSuchBucket": "create the bucket, or correct its name",
    "InvalidAccessKeyId": _CHECK_CREDENTIALS,
    "SignatureDoesNotMatch": _CHECK_CREDENTIALS,
    "InvalidToken": _CHECK_CREDENTIALS,
    "ExpiredToken": "get new AWS credentials, for a session that outlasts the run",
    "NotImplemented": "use an S3 server that supports conditional writes (If-Match)",
}
_NEEDED_TO = {
    "read": "s3:GetObject on the key, and s3:ListBucket on the bucket "
    "(without it, S3 also answers 403 for a store that does not exist yet)",
    "write": "s3:PutObject and s3:GetObject on the key",
}
_NEEDED_FOR_KMS = "kms:Decrypt on the bucket's KMS key and, to write, kms:GenerateDataKey"


class S3Remote:
    def __init__(self, url: str, environment: Mapping[str, str]) -> None:
        self.name = url
        self._environment = {name: value for name, value in environment.items() if value}
        self._bucket, _, self._key = url.removeprefix("s3://").partition("/")
        if not self._bucket or not self._key or self._key.endswith("/"):
            raise no_verdict(
                f"the store {url} does not name a bucket and a file in it",
                fix="write it as s3://BUCKET/driftgate.db",
            )

    def pull(self, database: Database) -> Presence:
        return self._read_into(database)[0]

    def push(self, database: Database) -> None:
        refused = None
        for race in range(1, _RACES + 1):
            _, etag = self._read_into(database)
            # An ETag that is still current was refused for its quotes, as by DigitalOcean Spaces.
            if etag and etag == refused:
                etag = etag.strip('"')
            if not (lost := self._put(database.export(), etag)):
                return
            refused = etag if lost in _OTHER_ETAG else None
            time.sleep(random.uniform(0, min(0.05 * race, 1)))
        raise no_verdict(
            f"cannot write the store {self.name}: it changed under each of {_RACES} tries",
            fix="run this again when fewer jobs are writing to it",
        )

    def _read_into(self, database: Database) -> tuple[Presence, str | None]:
        """Add the object's rows to `database`. Returns whether it exists, and its ETag."""
        with self._attempting("read"):
            try:
                data, etag = self._download()
            except ClientError as error:
                if _code(error) != "NoSuchKey":
                    raise
                headers = error.response["ResponseMetadata"]["HTTPHeaders"]
                return "lost" if headers.get("x-amz-delete-marker") == "true" else "new", None
        database.absorb(data, self.name)
        return "found", etag

    def _download(self) -> tuple[bytes, str]:
        # boto retries a request, but not the reading of its body.
        reader, tries = self._reader, self._settings.get_config_variable("max_attempts")
        for _ in range(tries):
            reply = reader.get_object(Bucket=self._bucket, Key=self._key)
            with suppress(exceptions.BotoCoreError):
                return reply["Body"].read(), reply["ETag"]
        raise no_verdict(f"cannot read the store {self.name}: the download broke off {tries} times")

    def _put(self, data: bytes, etag: str | None) -> str | None:
        """Replace the object that has `etag`, or create it. Returns S3's code for a lost race."""
        with self._attempting("write"):
            # A bucket with Object Lock needs a checksum, and this one needs no framing.
            digest = hashlib.md5(data, usedforsecurity=False).digest()
            put = partial(
                self._writer.put_object,
                Bucket=self._bucket,
                Key=self._key,
                Body=data,
                ContentMD5=base64.b64encode(digest).decode(),
            )
            try:
                if etag is None:
                    put(IfNoneMatch="*")
                else:
                    put(IfMatch=etag)
            except ClientError as error:
                if _code(error) in _LOST_RACE:
                    return _code(error)
                raise
        return None

    @cached_property
    def _reader(self) -> "S3Client":
        return self._client(_GET_TIMEOUT_S)

    @cached_property
    def _writer(self) -> "S3Client":
        return self._client(_PUT_TIMEOUT_S)

    @cached_property
    def _settings(self) -> botocore.session.Session:
        """botocore's settings, read from our environment, in which an empty variable is unset."""
        session = botocore.session.Session()
        chains = ConfigChainFactory(session, self._environment)
        defaults = {"max_attempts": _TRIES, "retry_mode": "standard"}
        for name, (in_file, variables, default, parse) in session.SESSION_VARIABLES.items():
            session.get_component("config_store").set_config_provider(
                name,
                chains.create_config_chain(
                    name, variables, in_file, defaults.get(name, default), parse
                ),
            )
        return session

    @cached_property
    def _session(self) -> boto3.Session:
        given = self._environment.get
        return boto3.Session(
            aws_access_key_id=given("AWS_ACCESS_KEY_ID"),
            aws_secret_access_key=given("AWS_SECRET_ACCESS_KEY"),
            aws_session_token=given("AWS_SESSION_TOKEN"),
            region_name=given("AWS_REGION"),
            botocore_session=self._settings,
        )

    def _client(self, silence_timeout_s: float) -> "S3Client":
        given = self._environment.get
        config = Config(
            connect_timeout=_CONNECT_TIMEOUT_S,
            read_timeout=silence_timeout_s,
            # Some S3-compatible servers would save the checksum's framing inside the object.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        endpoint = given("AWS_ENDPOINT_URL_S3") or given("AWS_ENDPOINT_URL")
        return self._session.client("s3", endpoint_url=endpoint, config=config)

    @contextmanager
    def _attempting(self, verb: str) -> Iterator[None]:
        def failure(cause: object, fix: str | None = None) -> NoVerdict:
            return no_verdict(f"cannot {verb} the store {self.name}: {cause}", fix=fix)

        try:
            yield
        except ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            said = f"{_code(error)}: {error.response['Error'].get('Message')}"
            needed = _NEEDED_FOR_KMS if "kms:" in said else _NEEDED_TO[verb]
            allow = f"allow {needed}" if status == 403 else None
            raise failure(
                f"S3 answered {status} ({said})", _FIXES.get(_code(error), allow)
            ) from None
        except exceptions.NoCredentialsError:
            fix = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY (a fork's run gets no secrets)"
            raise failure("there are no AWS credentials", fix) from None
        except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
            raise failure(error, "check the network, AWS_REGION and AWS_ENDPOINT_URL") from None
        except exceptions.ParamValidationError:
            raise failure(f"{self._bucket!r} is not a valid name for a bucket") from None
        except (exceptions.BotoCoreError, ValueError) as error:
            raise failure(error) from None


def _code(error: ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "")
