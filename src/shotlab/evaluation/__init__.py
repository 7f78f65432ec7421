"""The learner interface, the protocol that scores learners, and the statistics of the scores."""
