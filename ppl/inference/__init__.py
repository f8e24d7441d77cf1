"""The inference methods, and the choice among them."""
