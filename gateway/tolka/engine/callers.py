"""Who is asking."""

from tolka.engine.limits import Allowance


class Caller:
    """The caller of a gateway without keys, and of the library, who may do anything."""

    # Owns stored records and usage, and has a turn of its own in queues.
    name = ""
    admin = True
    allowance: Allowance | None = None

    def may_use(self, model: str) -> bool:
        return True


class _Stranger(Caller):
    """The caller of an open route of a gateway with keys."""

    admin = False

    def may_use(self, model: str) -> bool:
        return False


ANYONE = Caller()
STRANGER = _Stranger()
