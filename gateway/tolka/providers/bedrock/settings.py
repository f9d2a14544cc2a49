"""The settings of `type: bedrock`."""

import os
import re
from importlib.util import find_spec
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from tolka.config.providers import Endpoint, HttpSettings, Secret
from tolka.config.section import Mistake
from tolka_codecs.dialects.bedrock.backend import MODEL_FIELDS
from tolka_codecs.dialects.bedrock.families import BASE_MODEL

_REGION = r"[a-z]{2,4}(?:-[a-z]+)+-\d+"


def region_in(url: str) -> str | None:
    found = re.search(rf"bedrock[\w-]*\.({_REGION})\.", url)
    return found[1] if found else None


class BedrockSettings(HttpSettings):
    # For a host whose name does not say its region.
    region: Annotated[str, Field(pattern=f"^{_REGION}$")] | None = None
    # Without these or an `api_key`, botocore looks for credentials as the AWS CLI does.
    aws_profile: str | None = None
    access_key_id: Secret | None = None
    secret_access_key: Secret | None = None
    session_token: Secret | None = None

    @classmethod
    def expand(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        region = value.get("region") or os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or None
        if not region and not value.get("base_url"):
            raise Mistake("Bedrock needs a `region`, such as `region: us-east-1`.")
        if region and not re.fullmatch(_REGION, str(region)):
            raise Mistake(f"`{region}` is not the name of an AWS region, such as us-east-1.", "region")
        return value | {
            "region": region,
            "base_url": value.get("base_url") or f"https://bedrock-runtime.{region}.amazonaws.com",
        }

    @model_validator(mode="after")
    def _can_sign_in(self) -> Self:
        if bool(self.access_key_id) != bool(self.secret_access_key) or (self.session_token and not self.access_key_id):
            raise Mistake("give both `access_key_id` and `secret_access_key`.")
        if sum(map(bool, (self.api_key, self.aws_profile, self.access_key_id))) > 1:
            raise Mistake("give only one of `api_key`, `aws_profile` and `access_key_id`.")
        if self.api_key:
            return self
        if not all(map(self.region_of, self.base_url)):
            raise Mistake("requests are signed for a region, so give one, such as `region: us-east-1`.")
        if find_spec("botocore") is None:
            raise Mistake(
                "AWS credentials need botocore. Install Tolka with its `bedrock` extra "
                "(in its folder: pip install '.[bedrock]'), or give a Bedrock `api_key`, which needs nothing."
            )
        return self

    def region_of(self, endpoint: Endpoint) -> str:
        return region_in(endpoint.public_url) or self.region or ""

    def check_options(self, options: dict[str, Any]) -> None:
        if not isinstance(options.get(BASE_MODEL, ""), str):
            raise Mistake("expected the id of a foundation model.", BASE_MODEL)
        if not isinstance(options.get(MODEL_FIELDS, {}), dict):
            raise Mistake("expected a mapping.", MODEL_FIELDS)
