"""Who is asking."""


class Caller:
    """The caller of a gateway without keys, and of the library, who may do anything."""

    # Owns stored records, and has a turn of its own in queues.
    name = ""
    admin = True

    def may_use(self, model: str) -> bool:
        return True


ANYONE = Caller()
