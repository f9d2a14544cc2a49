"""For the dialects that take instructions apart from the conversation, and want its turns to alternate."""

from tolka_codecs.context import Context
from tolka_codecs.model import Message, Part, Text, ToolResult

# For a place that must hold some text.
PLACEHOLDER = "."


def split_instructions(messages: list[Message]) -> tuple[list[Message], list[Message]]:
    """The leading system messages, and the rest."""
    count = 0
    for message in messages:
        if message.role != "system":
            break
        count += 1
    return messages[:count], messages[count:]


def alternate(messages: list[Message], ctx: Context) -> list[Message]:
    """Turns that open with the user and alternate, each with its tool results together and first.

    Messages with nothing in them go. A later system message, which only a profile with `system_anywhere` lets
    through, waits for the end of the user's turn.
    """
    turns: list[Message] = []
    waiting: list[Message] = []
    role = None
    # The last turn is a copy, which may grow.
    joined = False
    for message in messages:
        parts = message.parts
        if not parts or (type(parts[0]) is Text and all(map(is_blank, parts))):
            ctx.leave_out(message.extra, "messages[]")
        elif message.role == "system":
            waiting.append(message)
        elif message.role == role and not (waiting and role == "assistant"):
            ctx.leave_out(message.extra, "messages[]")
            if not joined:
                turns[-1], joined = Message(message.role, [*turns[-1].parts], turns[-1].extra), True
            turns[-1].parts += parts
        else:
            if message.role == "assistant" and (waiting or role is None):
                _end_user_turn(turns, waiting, ctx)
            turns.append(message)
            role, joined = message.role, False
    if waiting or not turns:
        _end_user_turn(turns, waiting, ctx)
    return [turn if len(turn.parts) == 1 or turn.role != "user" else _results_first(turn) for turn in turns]


def is_blank(part: Part) -> bool:
    """These dialects refuse a block of text that has nothing but white space."""
    return type(part) is Text and part.seal is None and (not part.text or part.text.isspace())


def _end_user_turn(turns: list[Message], waiting: list[Message], ctx: Context) -> None:
    if not turns or turns[-1].role != "user":
        ctx.notes.add("messages", "emulated", "the target needs a user turn here, so one holds a full stop")
        turns.append(Message("user", [Text(PLACEHOLDER)]))
    turns += waiting
    waiting.clear()


def _results_first(turn: Message) -> Message:
    return Message("user", sorted(turn.parts, key=lambda part: type(part) is not ToolResult), turn.extra)
