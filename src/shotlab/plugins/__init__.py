"""Users' backbones, heads, controllers and methods as networks, and our own that plug in so."""
