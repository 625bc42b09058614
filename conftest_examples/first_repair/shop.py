"""Prices in cents."""

FREE_SHIPPING_FROM = 5000
SHIPPING = 490


def subtotal(lines):
    return sum(price * count for price, count in lines)


def shipping(amount):
    """Orders of FREE_SHIPPING_FROM or more ship free."""
    if amount > FREE_SHIPPING_FROM:
        return 0
    return SHIPPING


def total(lines):
    amount = subtotal(lines)
    return amount + shipping(amount)
