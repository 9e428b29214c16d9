"""What a column's name says about its role. A name alone never overrules the caller."""

import re
from collections.abc import Hashable
from functools import lru_cache


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


YEAR = _set("year yr fy jahr année annee año ano anno jaar")
WITHIN_YEAR = {
    "W": _set("week wk woche kw semaine semana"),
    "M": _set("month mon mth mo monat mois mes mês mese maand"),
    "P": _set("period per periode période periodo"),
    "Q": _set("quarter qtr quartal trimestre"),
}
CLOCK = _set("hour hr time stunde uhrzeit heure hora")
DAY = _set("day tag jour día dia giorno")
TIME = _set("date datetime timestamp time t ds datum fecha").union(YEAR, DAY, *WITHIN_YEAR.values())
CALENDAR = TIME | CLOCK | _set("weekday weekend dow dayofweek season")
COUNT = _set(
    "quantity qty units demand menge anzahl stück absatz quantité quantite cantidad unidades "
    "demanda quantidade quantità aantal"
)
QUANTITY = COUNT | _set("value sales volume sold usage umsatz ventes ventas vendas vendite")
EXPLAINING = _set(
    "price cost promo promotion discount temperature holiday "
    "preis prix precio preço preco prezzo prijs"
)
MEASURE = (QUANTITY | EXPLAINING) | _set(
    "amount revenue profit margin count cnt stock inventory lead temp weather event flag rate "
    "percent pct share budget forecast plan ytd average avg remark remarks comment comments"
)
PRODUCT = _set(
    "sku item part product article material artikel produkt produit producto artículo articulo "
    "produto prodotto articolo"
)
CODE = _set("id code no nr nbr number")
KEY = (PRODUCT | CODE) | _set(
    "model brand category family group class dept "
    "department store shop site plant warehouse location branch region country state city "
    "customer supplier vendor channel center centre series"
)
EVENT = _set("invoice order transaction receipt document row")

_NUMBERING = CODE | _set("num line sales")
_TIME_QUALIFIERS = _set("fiscal calendar cal iso of the no nr num number name id posting in")
_KNOWN = {
    word
    for word in (*TIME, *MEASURE, *KEY, *EVENT, *_NUMBERING, "name", "each", "ordered", "unit")
    if len(word) > 2
}


def plain(name: Hashable) -> str:
    """A name without regard to letter case, spaces and underscores."""
    return re.sub(r"[\s_]+", " ", str(name)).strip().casefold()


def words(name: Hashable) -> frozenset[str]:
    """The words of "Unit price", "unit_price", "unitPrice" or "UNITPRICE", in lower case."""
    return _words(str(name))


@lru_cache(maxsize=4096)
def _words(name: str) -> frozenset[str]:
    found = set(re.findall(r"[^\W\d_]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", name).lower()))
    for word in found - _KNOWN - CALENDAR:
        halves = ({word[:cut], word[cut:]} for cut in range(len(word)))
        if both := next((pair for pair in halves if pair <= _KNOWN), None):
            found = found - {word} | both
    return frozenset(found)


def names_time(name: Hashable, unit: frozenset[str] = TIME) -> bool:
    """Whether a name is one of `unit`, as "Fiscal year" is and "Model year" is not."""
    own = words(name) - _TIME_QUALIFIERS
    return bool(own) and own <= unit


def names_event(name: Hashable) -> bool:
    """Whether a name is that of one sale, as "Order no" is and "Order type" is not."""
    return bool(words(name) & EVENT) and words(name) <= EVENT | _NUMBERING


def names_key(name: Hashable) -> bool:
    """Whether a name is that of a product or a place, as "Stock code" is and "Order no" is not."""
    own = words(name)
    return bool(own & KEY) and not names_event(name) and not names_time(name, CALENDAR)
