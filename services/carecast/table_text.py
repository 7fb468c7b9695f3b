"""The concepts in a flat table's free text, as columns."""

import numpy as np
import pandas as pd

from carecast_models.fitting.terms import CONCEPT


def concept_counts(documents: pd.Series) -> pd.DataFrame:
    """How often each row affirms each concept, for the concepts that any row affirms."""
    # spaCy is slow to import, and a table without free text has no need of it.
    from carecast_nlp.extractor import Extractor

    codes, texts = pd.factorize(documents)
    counts: dict[str, np.ndarray] = {}
    for row, mentions in enumerate(Extractor().extract_many(texts)):
        for mention in mentions:
            if mention.present:
                if mention.concept not in counts:
                    counts[mention.concept] = np.zeros(len(texts), dtype=np.int32)
                counts[mention.concept][row] += 1
    columns = {CONCEPT + concept: counts[concept][codes] for concept in sorted(counts)}
    return pd.DataFrame(columns, index=documents.index)
