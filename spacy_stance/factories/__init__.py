"""The components, architectures and other functions that this package registers with spaCy.

Every `Language()` imports these modules, so their functions defer heavy imports until called.
"""

from spacy_stance.factories import humor, stance, training

__all__ = ["humor", "stance", "training"]
