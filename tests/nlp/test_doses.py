import pytest

CASES = {
    "Reduce Priadel from 800mg to 600mg nocte, level in a week": [("lithium", 600, "mg", "nocte")],
    "Olanzapine 10mg nocte": [("olanzapine", 10, "mg", "nocte")],
    "LORAZEPAM 0.5 MG BD PRN": [("lorazepam", 0.5, "MG", "BD PRN")],
    "sertraline50mg od": [("sertraline", 50, "mg", "od")],
    "Sertraline 100 od": [("sertraline", 100, None, "od")],
    "Epilim Chrono 1,000mg twice a day": [("valproate", 1000, "mg", "twice a day")],
    "Keppra 1.5 g b.d.": [("levetiracetam", 1.5, "g", "b.d")],
    "Lamotrigine (Lamictal) 100 milligrams twice daily": [
        ("lamotrigine", 100, "milligrams", "twice daily")
    ],
    "clonazepam 500 micrograms at night": [("clonazepam", 500, "micrograms", "at night")],
    "Takes 20mg of citalopram daily": [("citalopram", 20, "mg", "daily")],
    "Given 5mg IM haloperidol and 2mg lorazepam": [
        ("haloperidol", 5, "mg", None),
        ("lorazepam", 2, "mg", None),
    ],
    "olanzapine 10mg sertraline 50mg": [
        ("olanzapine", 10, "mg", None),
        ("sertraline", 50, "mg", None),
    ],
    "PRN lorazepam 1mg": [("lorazepam", 1, "mg", "PRN")],
    "On lithium, sertraline 50mg and zopiclone": [("sertraline", 50, "mg", None)],
    "Clozapine 100mg mane and 300mg nocte": [
        ("clozapine", 100, "mg", "mane"),
        ("clozapine", 300, "mg", "nocte"),
    ],
    "Valproate 500mg in the morning, 700mg in the evening": [
        ("valproate", 500, "mg", "in the morning"),
        ("valproate", 700, "mg", "in the evening"),
    ],
    "Keppra 750mg a.m. / 1250mg p.m.": [
        ("levetiracetam", 750, "mg", "a.m"),
        ("levetiracetam", 1250, "mg", "p.m"),
    ],
    "Lamotrigine 100/150mg": [("lamotrigine", 100, "mg", None), ("lamotrigine", 150, "mg", None)],
    "Diazepam 5mg mane and 5mg nocte": [("diazepam", 5, "mg", "mane and nocte")],
    "Quetiapine 2 x 100mg nocte": [("quetiapine", 200, "mg", "nocte")],
    "Depixol depot 40mg IM every 2 weeks": [("flupentixol", 40, "mg", "every 2 weeks")],
    "Paliperidone palmitate 100mg monthly": [("paliperidone", 100, "mg", "monthly")],
    "Sertraline increased from 50mg to 100mg": [("sertraline", 100, "mg", None)],
    "Sertraline increased from 50 to 100mg": [("sertraline", 100, "mg", None)],
    "Increase sertraline to 150mg": [("sertraline", 150, "mg", None)],
    "Sertraline 50mg -> 100mg": [("sertraline", 100, "mg", None)],
    "Sertraline 50mg od, increase to 100mg after a week": [("sertraline", 50, "mg", "od")],
    "Lamotrigine 50mg bd increasing to 100mg bd": [("lamotrigine", 50, "mg", "bd")],
    "Sertraline 100mg (previously 50mg)": [("sertraline", 100, "mg", None)],
    "I suggest increasing lamotrigine to 150mg bd": [],
    "Increase lamotrigine by 25mg": [],
    "Methadone 1mg/ml 60ml daily": [("methadone", 60, "ml", "daily")],
    "Lithium level 0.72": [],
    "Lithium 0.6 mmol/L": [],
    "On sertraline and metformin 500mg bd": [],
    "On sertraline. Ramipril 5mg od.": [],
    "Started sertraline 12/03/2024": [],
    "Continue sertraline\n2. Review in 4 weeks": [],
}


@pytest.mark.parametrize(("text", "expected"), CASES.items())
def test_current_doses(extractor, text, expected):
    found = [
        (mention.concept, mention.dose, mention.unit, mention.frequency)
        for mention in extractor.extract(text)
        if mention.present and mention.dose is not None
    ]
    assert found == expected


def test_an_interval_is_not_a_dose(extractor):
    mentions = extractor.extract("Paliperidone 3 monthly 350mg.")
    assert [m.dose for m in mentions if m.concept == "paliperidone"] == [350]


def test_a_dose_yet_to_be_reached_leaves_the_drug_present(extractor):
    mentions = extractor.extract("I suggest increasing lamotrigine to 150mg bd")
    assert [(m.dose, m.modifiers) for m in mentions] == [(None, ()), (150, ("hypothetical",))]


def test_a_stopped_drug_keeps_its_dose(extractor):
    (mention,) = extractor.extract("Stop zopiclone 7.5mg nocte")
    assert (mention.dose, mention.modifiers) == (7.5, ("stopped",))
