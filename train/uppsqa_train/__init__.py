"""Train SA-MOS. Needs the [train] extra."""
