"""Print the stance of a few texts on targets that the model never saw in training."""

import spacy

TARGETS_BY_TEXT = {
    "Pellet boilers halved our bills. I will never go back to a paraffin stove.": [
        "pellet boilers",
        "paraffin stoves",
    ],
    "So angry that they turned down the aviary. Our kids deserved it.": ["the aviary"],
    "Hovercraft wreck every quiet weekend in this bay.": ["hovercraft", "a ban on hovercraft"],
    "The chairlift reopens on 3 May and runs every ten minutes.": ["the chairlift"],
}

nlp = spacy.blank("en")
nlp.add_pipe("stance_detector")
for text, targets in TARGETS_BY_TEXT.items():
    print(f"\n{text}")
    for stance in nlp(text)._.stance(targets):
        print(f"  {stance.target:<24}{stance.label:<9}{stance.score:.0%}")
