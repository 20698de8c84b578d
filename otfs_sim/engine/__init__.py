"""Jobs, the workers that run them, and the store that keeps them. Nothing here knows of radio."""
