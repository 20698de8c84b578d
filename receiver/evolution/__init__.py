"""State evolution: what AMP will do, and the parameters with which it does best."""
