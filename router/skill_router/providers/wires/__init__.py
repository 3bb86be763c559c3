"""One module a wire format. Everything in them works on plain JSON values."""

from skill_router.catalog import Wire
from skill_router.providers.wires.base import Answer, Call, Format, Json
from skill_router.providers.wires.chat import Chat
from skill_router.providers.wires.messages import Messages
from skill_router.providers.wires.responses import Responses

__all__ = ["WIRES", "Answer", "Call", "Format", "Json"]

WIRES: dict[Wire, Format] = {wire.name: wire for wire in (Chat(), Responses(), Messages())}
