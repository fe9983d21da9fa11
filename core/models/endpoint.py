"""A model behind an OpenAI-compatible server: Ollama, vLLM, llama.cpp or a hosted service."""

import asyncio
import os
import re
import threading
from dataclasses import replace
from functools import cache
from typing import Any
from urllib.parse import urlsplit

import openai

from core.errors import InputError, ModelError, Unreachable, check_stop
from core.models.batching import await_result
from core.models.language_model import (
    LanguageModel,
    PromptTooLong,
    Reply,
    RequestFailed,
    Usage,
    announcements,
    context_limit,
)
from core.models.names import ModelRef, checked_url
from core.settings import environment_number
from core.signature import Signature
from core.text.cleaning import mend_unicode, one_line

_OPENAI = "https://api.openai.com/v1"
# The server's tokenizer is unknown. English has about four characters a token, so this errs high.
_TOKEN = re.compile(r"[\x00-\x7f]{1,3}|.", re.DOTALL)
# Servers agree on no codes for these, so their words are read.
_TOO_LONG = re.compile(
    r"(?i)context.{0,12}(length|size|window)|too long|too many tokens|token count.{0,20} exceeds"
)
_SPENT_ACCOUNT = re.compile(r"(?i)insufficient_quota|credit balance|key limit exceeded")
_FLAGGED = re.compile(r"(?i)flagged|moderation")
_FILTERED = re.compile(r"(?i)content_filter|safety|recitation|prohibited|blocklist|spii|refusal")
_PLAIN_HEADERS = (
    "host",
    "accept",
    "accept-encoding",
    "content-type",
    "content-length",
    "user-agent",
)
_BAD_REQUEST = (400, 403, 422, 500, 501)  # the statuses with which servers reject a request
_MOST_FAILURES = 20  # in a row, after their retries
_SHORTEST_SECRET = 12  # shorter keys are placeholders such as "ollama", which a reply may contain


class Endpoint(LanguageModel):
    def __init__(self, ref: ModelRef, _precision: str, _device: str) -> None:
        super().__init__(ref)
        self.model, self.url = ref.location, ref.url or _default_url()
        self.context = context_limit()
        self.is_context_known = bool(os.environ.get("SUMMLAB_CONTEXT_TOKENS"))
        self.concurrency = int(environment_number("SUMMLAB_CONCURRENCY", 8))
        self.timeout = environment_number("SUMMLAB_TIMEOUT", 120, least=0.1)
        self.retries = int(environment_number("SUMMLAB_RETRIES", 3, least=0))
        context = self.context if self.is_context_known else "auto"
        self.signature = Signature(model=ref.name, url=self.url, context=context)
        self._refused: set[str] = set()  # the parameters that this server does not take
        self._announced = self._failures = 0
        self._has_answered = False
        _event_loop(os.getpid())  # made here, before threads could each make one
        _key_for(self.url)  # so that a mistake in the setting shows before any work

    def split(self, text: str) -> list[str]:
        return _TOKEN.findall(text)

    def announce(self, requests: int, always: bool = False) -> None:
        if requests > (0 if always else max(1, self._announced)):  # else it is part of a larger run
            self._announced = requests
            counted = f"{requests:,} request{'s' * (requests > 1)}"
            announcements.warning(
                "This run may send up to %s to %s, and retries.", counted, self.url
            )

    def generate(self, prompt: str, max_tokens: int, log_probs: bool = False) -> Reply:
        self._announced -= 1
        reply = self._ask(prompt := mend_unicode(prompt), max_tokens, log_probs)
        # Ollama cuts a long prompt in silence. A longer one then has the same count of tokens.
        if _looks_cut(prompt, count := reply.usage.prompt_tokens):
            check = self._ask(prompt + " ." * 8, 16, log_probs=False).usage
            if check.prompt_tokens == count:
                raise PromptTooLong(
                    f"{self.url} read only {count:,} tokens of the prompt: give the server more "
                    f"context, or set SUMMLAB_CONTEXT_TOKENS={count}.",
                    retry=True,
                )
            return replace(reply, usage=reply.usage + check)
        return reply

    def _ask(self, prompt: str, max_tokens: int, log_probs: bool) -> Reply:
        check_stop()
        limit = "max_completion_tokens" if "max_tokens" in self._refused else "max_tokens"
        wanted: dict[str, Any] = {limit: max_tokens, "temperature": 0}
        wanted |= {"logprobs": True} if log_probs else {}
        sent = {name: value for name, value in wanted.items() if name not in self._refused}
        try:
            body = self._send(prompt, sent | ({"top_logprobs": 5} if "logprobs" in sent else {}))
            reply = self._read(body.to_dict(warnings=False), is_sampled="temperature" not in sent)
        except openai.APIStatusError as error:
            said = _server_message(error.body).casefold()
            if error.status_code in _BAD_REQUEST and not _TOO_LONG.search(said):
                if "output limit was reached" in said:  # OpenAI's answer if a thought used it up
                    return Reply("", Usage(requests=1), is_cut=True)
                if refused := {name for name in sent if name in said} - {"max_completion_tokens"}:
                    self._stop_sending(refused)
                    return self._ask(prompt, max_tokens, log_probs)
            raise self._error(error.status_code, error.body) from None
        except (openai.APITimeoutError, TimeoutError):
            raise self._failure(
                f"gave no answer in {self.timeout:g} s, on try {self.retries + 1}: raise "
                "SUMMLAB_TIMEOUT or lower SUMMLAB_CONCURRENCY."
            ) from None
        except openai.APIConnectionError as error:
            if self._has_answered or "Connect" not in type(error.__cause__).__name__:
                raise self._failure("dropped the connection.") from None
            raise Unreachable(f"Cannot connect to {self.url}: is its server running?") from None
        except (openai.APIError, AttributeError, LookupError, TypeError, ValueError):
            raise self._failure(
                "did not answer as a chat endpoint does: check its address."
            ) from None
        self._failures, self._has_answered = 0, True
        return reply

    def _stop_sending(self, parameters: set[str]) -> None:
        self._refused |= parameters
        if "temperature" in parameters and not self.samples:
            self.samples = True
            announcements.warning("%s refuses temperature 0, so its replies vary.", self.ref.name)

    def _read(self, body: dict[str, Any], is_sampled: bool) -> Reply:
        """Read a response of status 200, which may still report an error or a refusal."""
        choice = (body.get("choices") or [{}])[0]
        if error := body.get("error") or choice.get("error"):
            code = error.get("code") if isinstance(error, dict) else None
            raise self._error(code if isinstance(code, int) else 500, error)
        message, ending = choice.get("message") or {}, str(choice.get("finish_reason")).lower()
        if message.get("refusal") or _FILTERED.search(ending):
            reason = _server_message(message.get("refusal") or choice["finish_reason"])
            raise RequestFailed(f"{self.ref.name} refused: {reason}")
        if ending in ("error", "abort", "other", "insufficient_system_resource"):
            raise self._failure(f"broke off its reply (finish_reason: {ending}).")
        if not choice:
            raise ValueError("There is no choice.")
        content, usage = message.get("content") or "", body.get("usage") or {}
        if isinstance(content, list):
            content = "".join(part.get("text", "") for part in content)
        read, written, total = (
            int(usage.get(f"{part}_tokens") or 0) for part in ("prompt", "completion", "total")
        )
        unseen = max(0, total - read - written)  # Gemini counts its thoughts in the total alone
        thought = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or unseen
        return Reply(
            text=_redacted(content, _SHORTEST_SECRET),
            usage=Usage(1, read, written + unseen, int(is_sampled)),
            is_cut=ending.endswith(("length", "max_tokens")),
            has_hidden_thought=bool(
                thought or message.get("reasoning") or message.get("reasoning_content")
            ),
            first_tokens=_first_tokens(choice.get("logprobs") or {}),
        )

    def _send(self, prompt: str, parameters: dict[str, Any]) -> Any:
        settings = self.url, _key_for(self.url), self.concurrency, self.timeout, self.retries

        async def send() -> Any:
            client, slots = _client(asyncio.get_running_loop(), *settings)
            # The client's own time-out starts again with each byte that a server trickles out.
            async with (
                slots,
                asyncio.timeout((self.retries + 1) * self.timeout + 60 * self.retries),
            ):
                messages = [{"role": "user", "content": prompt}]
                return await client.chat.completions.create(
                    model=self.model, messages=messages, **parameters
                )

        return await_result(asyncio.run_coroutine_threadsafe(send(), _event_loop(os.getpid())))

    def _error(self, status: int, body: object) -> ModelError:
        """Return a `RequestFailed` if other rows may fare better, or an error that ends the run."""
        said = _server_message(body)
        if status in (400, 403) and _FLAGGED.search(str(body)):
            return RequestFailed(f"{self.ref.name} refused: {said}")
        if status == 402 or _SPENT_ACCOUNT.search(str(body)):
            return Unreachable(
                f"The account at {self.url} is spent ({said}). Add credit, and run this again."
            )
        is_too_large = status == 413 or said.startswith("Request too large")  # for a rate limit
        if is_too_large or (status in _BAD_REQUEST and _TOO_LONG.search(said)):
            return PromptTooLong(f"The text is too long for {self.ref.name}: {said}")
        # Gemini answers a wrong key with 400. Servers quote part of a key, so their words stay out.
        is_denied = status == 403 or (status == 400 and "API key" in said)
        if status == 401 or (is_denied and not self._has_answered):
            setting = "OPENAI_API_KEY" if _is_default(self.url) else "SUMMLAB_API_KEYS"
            return ModelError(f"{self.url} refused access ({status}): check its key in {setting}.")
        if status == 404 or 300 <= status < 400:
            return ModelError(
                f"{self.url} has no model {self.model}, or is not the API's address, which usually "
                f"ends in /v1 ({status}: {said})."
            )
        return self._failure(
            f"answered {status}: {said}", status in (403, 408, 409, 429) or status >= 500
        )

    def _failure(self, what: str, retry: bool = True) -> ModelError:
        self._failures += 1
        if self._failures < _MOST_FAILURES:
            return RequestFailed(f"{self.url} {what}", retry)
        return Unreachable(
            f"{_MOST_FAILURES} requests in a row failed, so the run ends. {self.url} {what}"
        )


def _looks_cut(prompt: str, tokens: int) -> bool:
    """Return whether a server's count is below the words, or is the size of a usual context."""
    is_round = (tokens + 4) % 512 <= 8 or tokens % 500 == 0
    return tokens > 250 and (is_round or tokens < len(prompt.split()))


def _first_tokens(log_probs: dict[str, Any]) -> dict[str, float]:
    written = [token for token in log_probs.get("content") or () if token["token"].strip()]
    options = written[0].get("top_logprobs") or written[:1] if written else ()
    return {o["token"]: float(o["logprob"]) for o in options if o.get("logprob") is not None}


def _server_message(body: Any) -> str:
    if isinstance(body, list) and body:  # as Gemini wraps its errors
        return _server_message(body[0])
    if isinstance(body, dict) and (
        inner := body.get("message") or body.get("error") or body.get("detail")
    ):
        return _server_message(inner)
    return _redacted(one_line(str(body or "")), 4)[:200]


def _default_url() -> str:
    return checked_url(os.environ.get("OPENAI_BASE_URL") or _OPENAI)


def _origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


def _is_default(url: str) -> bool:
    return _origin(url) == _origin(_default_url())


def _keys() -> list[tuple[str, str]]:
    """Return each key in the environment, after the address that it was set for."""
    listed = [pair.partition("=") for pair in os.environ.get("SUMMLAB_API_KEYS", "").split(",")]
    pairs = [(url.strip(), key.strip()) for url, _, key in listed if url.strip()]
    if not all(key and url.startswith(("http://", "https://")) for url, key in pairs):
        raise InputError("Write SUMMLAB_API_KEYS as https://HOST=KEY, with commas between hosts.")
    return [*pairs, (_default_url(), os.environ.get("OPENAI_API_KEY", "").strip())]


def _key_for(url: str) -> str:
    key = next((key for home, key in _keys() if _origin(checked_url(home)) == _origin(url)), "")
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"The key for {url} holds a character that no key has: set it again.")
    return key


def _redacted(text: str, shortest: int) -> str:
    for _, key in _keys():
        text = text.replace(key, "[key]") if len(key) >= shortest else text
    return text


@cache
def _event_loop(_process: int) -> asyncio.AbstractEventLoop:
    """Return this process's loop for requests, in which a stop can cancel them."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


@cache
def _client(
    _loop: object, url: str, key: str, concurrency: int, timeout: float, retries: int
) -> tuple[Any, asyncio.Semaphore]:
    """Return an address's one client, and the bound on its requests over all jobs together."""
    is_default = _is_default(url)

    async def set_headers(request: Any) -> None:
        # The client adds headers from OPENAI_* variables, which are meant for one host only.
        for name in list(request.headers):
            if name == "authorization" or not (is_default or name in _PLAIN_HEADERS):
                del request.headers[name]
        if key:
            request.headers["authorization"] = f"Bearer {key}"

    def announce_retry(event: openai.RetryEvent) -> None:
        cause = f"answered {event.status_code}" if event.status_code else "gave no answer"
        announcements.warning(
            "%s %s. Try %d of %d follows.", url, cause, event.next_attempt, event.max_attempts
        )

    http = openai.DefaultAsyncHttpxClient(
        follow_redirects=False, event_hooks={"request": [set_headers]}
    )
    client = openai.AsyncOpenAI(
        api_key="unused",
        base_url=url,
        timeout=timeout,
        max_retries=retries,
        http_client=http,
        on_retry=announce_retry,
    )
    return client, asyncio.Semaphore(concurrency)
