"""The `server.tls` section."""

from pathlib import Path

from tolka.config.section import Section


class TlsSettings(Section):
    """Two PEM files: the certificate with its chain, and its key. A relative path starts at the configuration file."""

    certificate: Path
    key: Path
