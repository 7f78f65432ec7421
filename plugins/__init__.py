"""Your backbones, heads, controllers and methods. See shotlab's docs/plugins.md."""
