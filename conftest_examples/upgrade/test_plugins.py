from shop.plugins import call

DEFAULTS = {"tax": {"rate": 20, "included": False}, "currency": "EUR"}


def test_plugin_gets_what_it_asks_for():
    assert call(lambda currency: currency, DEFAULTS, {}) == "EUR"


def test_tables_are_merged():
    tax = call(lambda tax: tax, DEFAULTS, {"tax": {"rate": 7}})
    assert tax == {"rate": 7, "included": False}
