"""From a solution to a score with a known false-alarm rate."""
