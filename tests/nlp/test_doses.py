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
    "Lamotrigine 25mg for 2 weeks\nIncrease to 50mg": [("lamotrigine", 25, "mg", None)],
    "On sertraline. We have given 2mg lorazepam.": [("lorazepam", 2, "mg", None)],
    "Lorazepam challenge 1mg": [("lorazepam", 1, "mg", None)],
    "Plasma clozapine 0.61.": [],
    "Olanzapine 2,5mg": [("olanzapine", 2.5, "mg", None)],
    "Lamictal two hundred and fifty milligrams daily": [
        ("lamotrigine", 250, "milligrams", "daily")
    ],
    "Quetiapine 25mg tablets, two at night": [("quetiapine", 50, "mg", "at night")],
    "Acamprosate two 333mg tablets tds": [("acamprosate", 666, "mg", "tds")],
    "Acamprosate 333mg tablets, 666mg tds": [("acamprosate", 666, "mg", "tds")],
    "Clopixol 300mg two weekly": [("zuclopenthixol", 300, "mg", "two weekly")],
    "Riluzole 50mg (10ml) bd": [("riluzole", 50, "mg", "bd")],
    "Tegretol 200-200-400mg": [
        ("carbamazepine", 200, "mg", None),
        ("carbamazepine", 400, "mg", None),
    ],
    "Largactil 75mg daily, given as 25mg tds": [("chlorpromazine", 25, "mg", "tds")],
    "Lorazepam 1mg PRN (up to 4mg daily)": [("lorazepam", 1, "mg", "PRN")],
    "Increase sertraline by 50mg to 150mg": [("sertraline", 150, "mg", None)],
    "Increase mirtazapine 15 to 30mg": [("mirtazapine", 30, "mg", None)],
    "Mirtazapine 30mg, increased from 15mg last week": [("mirtazapine", 30, "mg", None)],
    "Drug: Sertraline\nDose: 100mg": [("sertraline", 100, "mg", None)],
    "Clozapine is ready to collect. She is well. Dose is 425mg.": [("clozapine", 425, "mg", None)],
    "On sertraline 50mg. Little benefit. Increased today to 100mg.": [
        ("sertraline", 100, "mg", None)
    ],
    "On sertraline 50mg. If no better, increase to 100mg.": [("sertraline", 50, "mg", None)],
    "On sertraline 50mg. Senna increased to 15mg.": [("sertraline", 50, "mg", None)],
    "On sertraline. Also on metformin. Dose is 500mg.": [],
    "On quetiapine 200mg. I have reduced the quetiapine to 100mg.": [
        ("quetiapine", 100, "mg", None)
    ],
    "Clozapine 100mg mane, 300mg nocte. Increased to 325mg nocte.": [
        ("clozapine", 100, "mg", "mane"),
        ("clozapine", 325, "mg", "nocte"),
    ],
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


def test_a_replaced_dose_is_historical(extractor):
    mentions = extractor.extract("On sertraline 50mg. Increase sertraline to 100mg.")
    assert [(m.dose, m.modifiers) for m in mentions] == [(50, ("historical",)), (100, ())]


def test_a_list_of_medicines_keeps_its_dose_beside_a_change(extractor):
    mentions = extractor.extract("Medication: sertraline 50mg\nPlan: increase sertraline to 100mg")
    assert [m.dose for m in mentions if m.present] == [50, 100]
