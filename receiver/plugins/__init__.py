"""A user's own denoiser or detector: where its code is, how it reaches a worker, and how it joins the receiver."""
