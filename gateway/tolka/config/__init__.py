"""The YAML file that routes the gateway."""

from tolka.config.load import ConfigError, ConfigSource, load, parse
from tolka.config.schema import Config

__all__ = ["Config", "ConfigError", "ConfigSource", "load", "parse"]
