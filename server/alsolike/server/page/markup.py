"""Turns a view into HTML. It is built as a tree, so no id or title can become markup."""

import time
from collections.abc import Callable
from dataclasses import replace
from xml.etree.ElementTree import Element, tostring

from grpc import StatusCode

from alsolike.server.page.answers import COMPARED, SHOWN, Failure, Items, View
from alsolike.server.page.place import MAX_LIKES, Place
from alsolike.v1 import recommender_pb2 as pb

_REASONS = 3
_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60))


def _tag(selector: str, /, *children: Element | str, **attributes: str) -> Element:
    """The selector is `tag` or `tag.class`. Strings are text."""
    name, *classes = selector.split(".")
    element = Element(name, {key.replace("_", "-"): value for key, value in attributes.items()})
    if classes:
        element.set("class", " ".join(classes))
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + child
        else:
            element.text = (element.text or "") + child
    return element


def _age(seconds: float) -> str:
    for unit, length in _UNITS:
        if (count := int(seconds // length)) > 0:
            return f"{count} {unit}{'s' * (count > 1)} ago"
    return "just now"


def _problem(message: str) -> Element:
    return _tag("p.problem", message[:1].upper() + message[1:].removesuffix(".") + ".", role="alert")


def _name(place: Place, item_id: str, title: str) -> Element:
    link = _tag("a", _tag("bdi", title or item_id), href=replace(place, item=item_id).link("neighbors"))
    return _tag("span.name", link, " ", _tag("small", _tag("bdi", item_id)) if title else "")


def _like(place: Place, item_id: str, title: str) -> Element:
    liked = item_id in place.likes
    if not liked and len(place.likes) == MAX_LIKES:
        return _tag("span")
    text, href = "Remove" if liked else "Like", place.toggled(item_id).link("likes")
    return _tag("a.button.liked" if liked else "a.button", text, href=href, aria_label=f"{text} {title or item_id}")


def _list(
    place: Place, items: Items, empty: str, details: Callable[[int, pb.ScoredItem], list[Element]] | None = None
) -> Element:
    if isinstance(items, Failure):
        return _problem(items.message)
    rows = [
        _tag(
            "li",
            _name(place, item.item_id, item.title),
            *(details(rank, item) if details else ()),
            _like(place, item.item_id, item.title),
        )
        for rank, item in enumerate(items[:SHOWN])
    ]
    return _tag("ol.items" if details else "ul.items", *rows) if rows else _tag("p.note", empty)


def _score(item: pb.ScoredItem) -> Element:
    return _tag("span.score", f"{item.score:#.3g}" if abs(item.score) < 100 else f"{item.score:,.0f}")


def _search(view: View) -> Element:
    place = view.place
    form = _tag(
        "form",
        _tag("input", type="search", name="q", value=place.query, placeholder="Name or id", aria_label="Name or id"),
        _tag("input", type="hidden", name="from", value=replace(place, query="").encoded()),
        _tag("button", "Search"),
        action="/#search",
        role="search",
    )
    empty = f"Nothing is close to “{place.query}”." if place.query else "No item has a like."
    heading = _tag("h3", "Matches" if place.query else "Most liked")
    return _tag("section", _tag("h2", "Find an item"), form, heading, _list(place, view.found, empty), id="search")


def _change(rank: int, other_rank: int | None, live: bool) -> list[Element]:
    if other_rank is None:
        return [_tag("span.change.new", "new") if live else _tag("span.change.gone", "gone")]
    if not live:
        return [_tag("span.change", f"now {other_rank + 1}")] if other_rank >= SHOWN else []
    moved = other_rank - rank
    return [_tag("span.change", f"up {moved}" if moved > 0 else f"down {-moved}")] if moved else []


def _column(place: Place, version: str, items: Items, others: Items | None, live: bool) -> Element:
    """Changes are marked only where the other model has answered."""
    ranks = {item.item_id: rank for rank, item in enumerate(others)} if isinstance(others, list) else None

    def details(rank: int, item: pb.ScoredItem) -> list[Element]:
        return [*([] if ranks is None else _change(rank, ranks.get(item.item_id), live)), _score(item)]

    if not version:
        body = _tag("p.note", "There is no previous model. Train again to see what changes.")
    elif isinstance(items, Failure) and items.code == StatusCode.NOT_FOUND:
        body = _tag("p.note", "This model does not have the item.")
    elif isinstance(items, Failure) and items.code == StatusCode.ABORTED:
        body = _problem("this model has just been removed; reload the page")
    else:
        body = _list(place, items, "The item has no neighbours in this model.", details)
    heading = _tag("h3", "Live " if live else "Previous ", _tag("code", version))
    return _tag("div", heading, body, id="live" if live else "previous")


def _neighbors(view: View, model: pb.GetModelResponse) -> Element:
    place, title = view.place, view.titles.get(view.place.item, "")
    if not place.item:
        hint = _tag("p.note", "Choose an item to compare its neighbours in the live and the previous model.")
        return _tag("section", _tag("h2", "Neighbours"), hint, id="neighbors")
    heading = _tag("h2", "Neighbours of ", _tag("bdi", title or place.item))
    columns = _tag(
        "div.columns",
        _column(place, model.model_version, view.live, view.previous if model.previous_version else None, live=True),
        _column(place, model.previous_version, view.previous, view.live, live=False),
    )
    like = _like(place, place.item, title) if isinstance(view.live, list) else ""
    section = _tag("section", _tag("div.heading", heading, like), columns, id="neighbors")
    if all(isinstance(items, list) and items for items in (view.live, view.previous)):
        section.append(_tag("p.note", f"“New” and “gone” mean absent from the other model's top {COMPARED}."))
    if isinstance(view.suggested, list) and view.suggested:
        section.append(_tag("div", _tag("h3", "Did you mean"), _list(place, view.suggested, ""), id="suggested"))
    return section


def _explained(_: int, item: pb.ScoredItem) -> list[Element]:
    reasons = _tag("span.reasons")
    for reason in item.reasons[:_REASONS]:
        share = f" {reason.contribution / item.score:.0%}" if item.score > 0 else ""
        reasons.append(_tag("span", _tag("bdi", reason.title or reason.item_id), share))
    if more := len(item.reasons[_REASONS:]):
        reasons.append(_tag("span", f"{more} more"))
    return [reasons, _score(item)]


def _likes(view: View) -> Element:
    place = view.place
    if not place.likes:
        hint = _tag("p.note", "Like a few items to see what is recommended, and why. Nothing is recorded.")
        return _tag("section", _tag("h2", "Try some likes"), hint, id="likes")
    chosen = _tag("ul.chosen")
    for like in place.likes:
        title = view.titles.get(like, "")
        unknown = _tag("span.change.gone", "not in this model") if like in view.unknown_likes else ""
        chosen.append(_tag("li", _name(place, like, title), unknown, _like(place, like, title)))
    clear = _tag("a.button", "Remove all", href=replace(place, likes=()).link("likes"))
    return _tag(
        "section",
        _tag("div.heading", _tag("h2", "Try some likes"), clear),
        chosen,
        _tag("h3", "Recommended, with each like's share of the score"),
        _tag("div", _list(place, view.recommended, "These likes bring in nothing.", _explained), id="recommended"),
        id="likes",
    )


def _facts(model: pb.GetModelResponse) -> Element:
    trained = _tag("time", _age(time.time() - model.create_time.seconds), title=model.create_time.ToJsonString())
    facts: dict[str, Element | str] = {
        "Live version": _tag("code", model.model_version),
        "Trained": trained,
        "Method": model.method,
        "Items": f"{model.item_count:,}",
        "Users": f"{model.user_count:,}",
        "Rows": f"{model.row_count:,} {model.feedback}",
    }
    return _tag("dl", *(_tag("div", _tag("dt", name), _tag("dd", value)) for name, value in facts.items()))


def _document(title: str, navigation: Element | str, *content: Element) -> bytes:
    head = _tag(
        "head",
        _tag("meta", charset="utf-8"),
        _tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        _tag("title", f"{title} · alsolike" if title else "alsolike"),
        _tag("link", rel="stylesheet", href="/style.css"),
        _tag("link", rel="icon", href="data:,"),
    )
    body = _tag("body", _tag("header", _tag("h1", _tag("a", "alsolike", href="/")), navigation), _tag("main", *content))
    return ("<!doctype html>" + tostring(_tag("html", head, body, lang="en"), "unicode", method="html")).encode()


def refusal_page(message: str) -> bytes:
    return _document("", "", _problem(message))


def view_page(view: View) -> bytes:
    place, model = view.place, view.model
    navigation = _tag("nav", aria_label="Datasets")
    for name in view.datasets:
        current = "page" if name == (place.dataset or "default") else "false"
        navigation.append(_tag("a.button", name, href=Place(name).link(), aria_current=current))
    if isinstance(model, Failure):
        return _document("", navigation, _problem(model.message))
    outage = [_problem("Redis is down, so only what this server has cached can be shown")] * view.outage
    panels = _tag("div.panels", _search(view), _tag("div", _neighbors(view, model), _likes(view)))
    return _document(view.titles.get(place.item) or place.item, navigation, *outage, _facts(model), panels)
