"""The settings behind a result: fields that print on one line, as in sacreBLEU (Post, 2018)."""

from collections.abc import Collection, Mapping

Fields = Mapping[str, str | None]  # a tag, such as "fp32", is a field without a value


class Signature(str):
    """A string such as `model:bart@37f520fa|cpu:int8|beams:4`, with the `fields` that it prints.

    Programs compare the fields, and never read the text.
    """

    fields: Fields

    def __new__(cls, *parts: "str | Fields", **settings: object) -> "Signature":
        """Join tags, signatures and fields with the `settings` that are not None."""
        fields: dict[str, str | None] = {}
        for part in filter(None, parts):
            if isinstance(part, Signature):
                fields |= part.fields
            else:
                fields |= {part: None} if isinstance(part, str) else part
        fields |= {name: str(value) for name, value in settings.items() if value is not None}
        signature = super().__new__(cls, _printed(fields))
        signature.fields = fields
        return signature

    def of_victim(self) -> "Signature":
        """Return a model's signature as an attack records it."""
        return Signature({"victim" if k == "model" else k: v for k, v in self.fields.items()})

    @classmethod
    def of_metrics(cls, metrics: Mapping[str, "Signature"]) -> "Signature":
        """Join several metrics' signatures. Each field is named as in `rouge.stemmed`."""
        signature = super().__new__(cls, " ".join(metrics.values()))
        signature.fields = {
            f"{metric}.{name}": value
            for metric, part in metrics.items()
            for name, value in part.fields.items()
        }
        return signature

    @classmethod
    def by_metric(cls, fields: Fields) -> dict[str, "Signature"]:
        """Split the fields that `of_metrics` joined into a signature for each metric."""
        parts: dict[str, dict[str, str | None]] = {}
        for joined, value in fields.items():
            metric, _, name = joined.partition(".")
            parts.setdefault(metric, {})[name] = value
        return {metric: cls(part) for metric, part in parts.items()}


def differences(old: Fields, new: Fields, ignored: Collection[str] = ()) -> str:
    """Say which fields differ, as in "was beams:4, is now beams:2". It is empty if none does."""

    def apart(fields: Fields, other: Fields) -> str:
        return ", ".join(
            name if value is None else f"{name}:{value}"
            for name, value in fields.items()
            if (name, value) not in other.items() and name.rpartition(".")[2] not in ignored
        )

    before, after = apart(old, new), apart(new, old)
    return (before or after) and f"was {before or 'unset'}, is now {after or 'unset'}"


def _printed(fields: Fields) -> str:
    text = ""
    for name, value in fields.items():
        if name == "revision":
            text += f"@{value}"
        else:
            text += f"|{name}" if value is None else f"|{name}:{value}"
    return text.removeprefix("|")
