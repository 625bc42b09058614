"""The cascade that gives a candidate its verdict, cheapest stage first."""
