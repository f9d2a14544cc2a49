"""Amazon Bedrock."""

from tolka.providers.bedrock.provider import BedrockProvider

__all__ = ["BedrockProvider"]
