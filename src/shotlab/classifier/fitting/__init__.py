"""From features to a chosen, calibrated and measured head."""
