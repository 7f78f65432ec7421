"""The one training loop: device, precision, schedules, checkpoints."""
