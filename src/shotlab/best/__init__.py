"""`best`: the inductive recipe that won on validation classes."""
