"""Writes policies/relay/prices.toml anew. Run it with a Python that has two packages, and read the difference:

    python3 -m venv build/prices
    build/prices/bin/pip install --upgrade genai-prices
    build/prices/bin/pip install --upgrade --no-deps litellm
    build/prices/bin/python scripts/update-prices.py

Prices and context windows are those of genai-prices. LiteLLM's list of models, which is read and not imported, says
which snapshots there are and when each is shut down.
"""

import datetime
import importlib
import json
import re
import tomllib
from collections.abc import Iterator
from decimal import Decimal
from importlib import metadata
from pathlib import Path
from typing import Any

TABLE = Path(__file__).parents[1] / "policies/relay/prices.toml"
TODAY = datetime.datetime.now(datetime.UTC).date()
# By our name: that in genai-prices, and the oldest generation that is taken on its word alone.
PROVIDERS = {"anthropic": ("anthropic", 5), "gemini": ("google", 4), "openai": ("openai", 6)}
RATES = ("input", "output", "cache_read", "cache_write", "cache_write_1h")
SNAPSHOT = r"(-\d{8}|-\d{4}-\d\d-\d\d)?"
# The general text models. Others search the web, or bill for sound and pictures.
GENERAL = {
    "anthropic": re.compile(r"claude-[a-z]+(-\d)+" + SNAPSHOT),
    "gemini": re.compile(r"gemini-[\d.]+-(pro|flash|flash-lite|argon|carbon|hydrogen|neon)(-preview)?"),
    "openai": re.compile(r"gpt-[\d.]+o?(-(mini|nano|codex|luna|terra|sol|astra))?" + SNAPSHOT),
}


def version(name: str) -> float:
    found = re.search(r"\d+(\.\d+)?", name)
    return float(found[0]) if found else 0


def image_tokens(provider: str, name: str) -> int | None:
    """The most for one image, which a provider scales down to a size of its own."""
    if provider == "anthropic":
        return 5000  # About 4,800 on the newer models.
    if provider == "gemini":
        return (
            5000 if version(name) >= 3 else None
        )  # 2,240 at most. Older models cut an image into any number of tiles.
    return (
        80_000  # 10,000 patches at 2.46 tokens each, with room for a model that scales less. gpt-4o-mini takes 48,169.
    )


def prices_from_today(model: Any) -> list[Any]:
    """Those that hold now or are announced. The table takes the highest, so that a rise does not break the cap."""
    if not isinstance(model.prices, list):
        return [model.prices]
    starts = [getattr(item.constraint, "start_date", datetime.date.min) for item in model.prices]
    current = max(start for start in starts if start <= TODAY)
    return [item.prices for item, start in zip(model.prices, starts, strict=True) if start >= current]


def rates(provider: str, model: Any) -> tuple[dict[str, Decimal], dict[str, Decimal | int]]:
    """The usual ones, and those of a long call if they differ."""
    usual: dict[str, Decimal] = {}
    highest: dict[str, Decimal] = {}
    starts = []
    for prices in prices_from_today(model):
        for key in RATES:
            rate = getattr(prices, f"{key}_mtok", None)
            if rate is None and key == "cache_write" and provider == "openai":
                rate = prices.input_mtok  # Left out, it would be taken for 1.25 times as much.
            if rate is None:
                continue
            base, tiers = getattr(rate, "base", rate), getattr(rate, "tiers", [])
            usual[key] = max(usual.get(key, base), base)
            highest[key] = max([highest.get(key, base), base, *(tier.price for tier in tiers)])
            starts += [tier.start for tier in tiers]
    return usual, {"above_tokens": min(starts), **highest} if starts else {}


def toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml(item)}" for key, item in value.items()) + "}"
    return f"{value.normalize():f}" if isinstance(value, Decimal) else json.dumps(value)


def entry(full: str, model: Any, listed: dict[str, Any]) -> dict[str, Any]:
    provider, name = full.split("/")
    usual, long = rates(provider, model)
    return {
        **usual,
        "context_tokens": max(model.context_window or 0, listed.get("max_input_tokens", 0)),
        "image_tokens": image_tokens(provider, name),
        "api": "openai-responses" if provider == "openai" and version(name) >= 5.3 else None,
        "long": long,
    }


def read_litellm() -> dict[str, dict[str, Any]]:
    file = metadata.distribution("litellm").locate_file("litellm/model_prices_and_context_window_backup.json")
    return {
        f"{item['litellm_provider']}/{name.removeprefix('gemini/')}": item
        for name, item in json.loads(Path(str(file)).read_text()).items()
        if item.get("litellm_provider") in PROVIDERS
    }


def living_models(listed: dict[str, dict[str, Any]]) -> Iterator[tuple[str, Any]]:
    sources = {source.id: source for source in importlib.import_module("genai_prices.data").providers}
    for provider, (source, generation) in PROVIDERS.items():
        names = {full.partition("/")[2] for full in listed if full.startswith(provider + "/")}
        # LiteLLM leaves out both the oldest models and the newest.
        names |= {model.id for model in sources[source].models if version(model.id) >= generation}
        for name in filter(GENERAL[provider].fullmatch, names):
            model = sources[source].find_model(name)
            is_alive = listed.get(f"{provider}/{name}", {}).get("deprecation_date", "9999") > TODAY.isoformat()
            # genai-prices matches loosely, and would give an unknown model the price of a relative.
            if is_alive and model and not model.deprecated and re.fullmatch(re.escape(model.id) + SNAPSHOT, name):
                yield f"{provider}/{name}", model


def main() -> None:
    listed = read_litellm()
    # A model that has gone keeps its last entry, for those who reach it through --upstream.
    table = tomllib.loads(TABLE.read_text(), parse_float=Decimal)["models"]
    table |= {full: entry(full, model, listed.get(full, {})) for full, model in living_models(listed)}
    parts = [
        f"# US dollars per million tokens, written by scripts/update-prices.py on {TODAY}. The prices are from\n"
        f"# pydantic/genai-prices {metadata.version('genai-prices')} and the shutdown dates from BerriAI/litellm "
        f"{metadata.version('litellm')}, both under the MIT licence.\n"
        "# Prices change: check yours, and correct or add to them with --prices. docs/models.md describes the keys.\n"
        "format = 1\n"
    ]
    for full, fields in sorted(table.items()):
        fields["shutdown"] = listed.get(full, {}).get("deprecation_date", fields.get("shutdown"))
        parts.append(
            f'[models."{full}"]\n' + "".join(f"{key} = {toml(item)}\n" for key, item in fields.items() if item)
        )
    TABLE.write_text("\n".join(parts))


if __name__ == "__main__":
    main()
