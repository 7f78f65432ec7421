"""`best_single`: one network that takes one view, distilled from `best`."""
