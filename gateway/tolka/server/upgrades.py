"""Declines offers of another protocol. Java offers HTTP/2 with its requests, and uvicorn would lose their bodies."""

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class WithoutUpgrades(HttpToolsProtocol):
    """The parser stops after the headers of an offer, so a new one reads them again without it."""

    def data_received(self, data: bytes | memoryview) -> None:
        self._unset_keepalive_if_required()
        try:
            while data:
                try:
                    return self.parser.feed_data(data)
                except HttpParserUpgrade as offer:
                    self._decline()
                    data = memoryview(data)[offer.args[0] :]
        except HttpParserError:
            self.refuse("The request is not valid HTTP/1.1.")

    def refuse(self, reason: str) -> None:
        if not self.transport.is_closing():
            self.logger.warning(reason)
            self.send_400_response(reason)

    def _should_upgrade(self) -> bool:
        """So uvicorn begins no request on the first reading."""
        return True

    def _decline(self) -> None:
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        if method == b"CONNECT":
            raise HttpParserError
        fields = b"".join(b"%b: %b\r\n" % field for field in self.headers if field[0] != b"upgrade")
        self.parser = HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)
        self.parser.feed_data(b"%b %b HTTP/%b\r\n%b\r\n" % (method, self.url, version, fields))
