"""A cosine classifier (Chen et al., 2019, "A Closer Look at Few-shot Classification")."""

from shotlab.heads.descent import Descent


class Finetune(Descent):
    """Baseline++'s test-time step: class weights that minimise the support's cross-entropy.

    The paper starts them at random. Starting from the prototypes needs no seed.
    """
