"""Calls that wait for a confirmation, an answer or a long job. Any process may take one up."""

import secrets
from typing import Any, Literal

from skill_router.runtime.context import Context
from skill_router.runtime.records import Record, digest
from skill_router.runtime.result import Refusal, Result
from skill_router.state import Store

MAX_LISTED = 100

Wait = Literal["confirmation", "resumption"]


class Waiting:
    def __init__(self, store: Store, scope: str) -> None:
        self._store, self._scope = store, scope

    def park(self, wait: Wait, data: Any, call: dict[str, Any], context: Context) -> Result:
        """Keep a call under a new token. A repeat of one that already waits gets the same token."""
        call = call | {"wait": wait, "data": data}
        call |= {"conversation": context.conversation, "call_id": context.call_id}
        identity = digest(call, context.call_id or secrets.token_hex())
        listing, token = self._listing(context), secrets.token_hex(16)
        self._entry(token, context).put(call)
        while True:
            listed = listing.get() or {}
            if identity in listed and self._entry(listed[identity], context).get():
                self._entry(token, context).put(None)
                return _pending(listed[identity], call)
            if listing.replace(dict([*listed.items(), (identity, token)][-MAX_LISTED:])):
                return _pending(token, call)

    def take(self, token: str | None, wait: Wait | None, context: Context) -> dict[str, Any]:
        """The call behind a token, once, and for its own user only."""
        entry = self._entry(token, context)
        call: dict[str, Any] | None = entry.get()
        if call and wait and call["wait"] != wait:
            raise Refusal("token", f"This call waits for {call['wait']}, not for {wait}.")
        if not call or not entry.replace(None):
            raise Refusal("token", "The token is used up, expired or not this user's.")
        return call

    def listed(self, context: Context) -> list[Result]:
        tokens = (self._listing(context).get() or {}).values()
        calls = ((token, self._entry(token, context).get()) for token in tokens)
        return [_pending(token, call) for token, call in calls if call]

    def _entry(self, token: str | None, context: Context) -> Record:
        return Record(self._store, "pending", self._scope, context.user, "token", token)

    def _listing(self, context: Context) -> Record:
        return Record(self._store, "pending", self._scope, context.user, "in", context._place)


def _pending(token: str, call: dict[str, Any]) -> Result:
    meta = {key: call[key] for key in ("wait", "skill", "arguments", "call_id")}
    return Result("pending", call["data"], meta=meta | {"token": token})
