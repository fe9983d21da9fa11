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

from core.errors import InputError, ModelError, check_stop
from core.models.language_model import (
    LanguageModel,
    PromptTooLong,
    Reply,
    RequestFailed,
    Usage,
    announcements,
    await_result,
    context_limit,
    environment_number,
)
from core.models.names import ModelRef, checked_url
from core.signature import Signature
from core.text.cleaning import mend_unicode, one_line, without_reasoning

_OPENAI = "https://api.openai.com/v1"
# The server's tokenizer is unknown. English has about four characters a token, so this errs high.
_TOKEN = re.compile(r"[\x00-\x7f]{1,3}|.", re.DOTALL)
_TOO_LONG = re.compile(r"(?i)context.{0,12}(length|size|window)|too long|too many tokens")
_PLAIN_HEADERS = (
    "host",
    "accept",
    "accept-encoding",
    "content-type",
    "content-length",
    "user-agent",
)
_REASONING_TOKENS = 2048
_MOST_FAILURES = 20  # in a row, after their retries
_SHORTEST_SECRET = 12  # shorter keys are placeholders such as "ollama", which a reply may contain


class Endpoint(LanguageModel):
    def __init__(self, ref: ModelRef, _precision: str, _device: str) -> None:
        super().__init__(ref)
        self.model, self.url = ref.location, ref.url or _default_url()
        self.context = context_limit()
        self.concurrency = int(environment_number("SUMMLAB_CONCURRENCY", 8))
        self.timeout = environment_number("SUMMLAB_TIMEOUT", 120, least=0.1)
        self.retries = int(environment_number("SUMMLAB_RETRIES", 3, least=0))
        self.signature = Signature(model=ref.name, url=self.url, context=self.context)
        self._refused: set[str] = set()  # the parameters that this server does not take
        self._extra_tokens = self._announced = self._failures = 0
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
        allowance = self._extra_tokens
        reply = self._ask(mend_unicode(prompt), max_tokens + allowance, log_probs)
        if reply.is_cut and not reply.text and not allowance:  # it spent them all on reasoning
            self._extra_tokens = _REASONING_TOKENS
            again = self.generate(prompt, max_tokens, log_probs)
            return replace(again, usage=again.usage + reply.usage)
        return reply

    def _ask(self, prompt: str, max_tokens: int, log_probs: bool) -> Reply:
        check_stop()
        limit = "max_completion_tokens" if "max_tokens" in self._refused else "max_tokens"
        wanted: dict[str, Any] = {limit: max_tokens, "temperature": 0}
        wanted |= {"logprobs": True} if log_probs else {}
        sent = {name: value for name, value in wanted.items() if name not in self._refused}
        try:
            completion = self._send(
                prompt, sent | ({"top_logprobs": 5} if "logprobs" in sent else {})
            )
        except openai.APIStatusError as error:
            said = _redacted(_server_message(error), 4)[:200]
            if error.status_code in (400, 403, 413, 422, 500, 501):
                if _TOO_LONG.search(said):
                    raise PromptTooLong(
                        f"The text is too long for {self.ref.name}: {said}"
                    ) from None
                if refused := {name for name in sent if name in said} - {"max_completion_tokens"}:
                    self._refused |= refused
                    return self._ask(prompt, max_tokens, log_probs)
            raise self._status_error(error.status_code, said) from None
        except (openai.APITimeoutError, TimeoutError):
            advice = "raise SUMMLAB_TIMEOUT or lower SUMMLAB_CONCURRENCY"
            raise self._failure(f"gave no answer in {self.timeout:g} s: {advice}.") from None
        except openai.APIConnectionError as error:
            if self._has_answered or "Connect" not in type(error.__cause__).__name__:
                raise self._failure("dropped the connection.") from None
            raise ModelError(f"Cannot connect to {self.url}: is its server running?") from None
        except (openai.APIError, ValueError):
            completion = None
        try:
            reply = _reply(completion)
        except (AttributeError, IndexError, TypeError):
            raise self._failure(
                "did not answer as a chat endpoint does: check its address."
            ) from None
        self._failures, self._has_answered = 0, True
        return reply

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

    def _status_error(self, status: int, said: str) -> ModelError:
        if status in (401, 403):  # servers quote part of the key in these, so theirs is left out
            setting = "OPENAI_API_KEY" if _is_default(self.url) else "SUMMLAB_API_KEYS"
            return ModelError(f"{self.url} refused access ({status}): check its key in {setting}.")
        if status == 404 or 300 <= status < 400:
            return ModelError(
                f"{self.url} has no model {self.model}, or is not the API's address, which usually "
                f"ends in /v1 ({status}: {said})."
            )
        return self._failure(
            f"answered {status}: {said}", status in (408, 409, 429) or status >= 500
        )

    def _failure(self, what: str, retry: bool = True) -> ModelError:
        self._failures += 1
        if self._failures < _MOST_FAILURES:
            return RequestFailed(f"{self.url} {what}", retry)
        return ModelError(
            f"{_MOST_FAILURES} requests in a row failed, so the run ends. {self.url} {what}"
        )


def _reply(completion: Any) -> Reply:
    choice, usage = completion.choices[0], completion.usage
    message, counts = choice.message, ("prompt_tokens", "completion_tokens")
    content = message.content or message.refusal or ""
    if isinstance(content, list):
        content = "".join(part.get("text", "") for part in content)
    written = [
        token for token in getattr(choice.logprobs, "content", None) or () if token.token.strip()
    ]
    options = written[0].top_logprobs or written[:1] if written else ()
    return Reply(
        text=_redacted(without_reasoning(content), _SHORTEST_SECRET),
        usage=Usage(1, *(int(getattr(usage, name, None) or 0) for name in counts)),
        is_cut=choice.finish_reason == "length",
        is_refusal=bool(message.refusal) or choice.finish_reason == "content_filter",
        first_tokens={o.token: float(o.logprob) for o in options if o.logprob is not None},
    )


def _server_message(error: openai.APIStatusError) -> str:
    body = error.body
    return one_line(str(body.get("message") or body if isinstance(body, dict) else body or ""))


def _default_url() -> str:
    return checked_url(os.environ.get("OPENAI_BASE_URL") or _OPENAI)


def _origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


def _is_default(url: str) -> bool:
    return _origin(url) == _origin(_default_url())


def _keys() -> list[tuple[str, str]]:
    """Each key in the environment, after the address that it was set for."""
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
    """Requests run here, where a stop can cancel them. A forked process needs a loop of its own."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


@cache
def _client(
    _loop: object, url: str, key: str, concurrency: int, timeout: float, retries: int
) -> tuple[Any, asyncio.Semaphore]:
    """One for each address, so that its bound on requests holds over all jobs together."""
    is_default = _is_default(url)

    async def set_headers(request: Any) -> None:
        # The client adds headers from OPENAI_* variables, which are meant for one host only.
        for name in list(request.headers):
            if name == "authorization" or not (is_default or name in _PLAIN_HEADERS):
                del request.headers[name]
        if key:
            request.headers["authorization"] = f"Bearer {key}"

    http = openai.DefaultAsyncHttpxClient(
        follow_redirects=False, event_hooks={"request": [set_headers]}
    )
    client = openai.AsyncOpenAI(
        api_key="unused", base_url=url, timeout=timeout, max_retries=retries, http_client=http
    )
    return client, asyncio.Semaphore(concurrency)
