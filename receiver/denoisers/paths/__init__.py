"""The denoiser of a channel that is a few paths, each at an unknown delay, Doppler and direction."""
