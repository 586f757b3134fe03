"""Stage 1: a sliding-window template proposes poses."""
