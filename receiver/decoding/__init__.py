"""Packets: a code as a denoiser in the AMP loop, and rounds of decoding after any detector."""
