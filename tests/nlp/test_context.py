"""Each line is a note, then what it says: `concept` is present, `concept:modifier` is not, and
`!concept` is not mentioned at all. A backslash and n is a line end."""

# ruff: noqa: E501

import pytest

from carecast_nlp.extractor import Extractor
from carecast_nlp.lexicon import Term

REPORTED_FAULTS = r"""
Screen is negative for cannabis. => cannabis_use:negated
Risk: no further self-harm. Remains tearful. => self_harm:negated tearfulness
The team ruled schizophrenia out. => F20:negated
Paranoia: marked, no hallucinations => paranoia hallucinations:negated
No change in her low mood. => low_mood
Nil AH/VH, c/o poor sleep => auditory_hallucinations:negated visual_hallucinations:negated hallucinations:negated disturbed_sleep
UDS was negative for cocaine and opiates, positive for THC => cocaine_use:negated cannabis_use
Tested negative for cocaine => cocaine_use:negated
Bipolar disorder has been ruled out. => F31:negated
We have ruled dementia out. => F03:negated
Anxiety: severe, no panic attacks => anxiety panic_attacks:negated
No improvement in his paranoia or voices => paranoia auditory_hallucinations
Nil SI/DSH, reports nightmares => suicidal_ideation:negated self_harm:negated nightmares
"""

NEGATION = r"""
Found not to have schizophrenia. => F20:negated
Stop regular diazepam. => diazepam:stopped
No plans to act on her suicidal thoughts. => suicidal_ideation
Does not want to die. => suicidal_ideation:negated
Denied that the TV was sending him messages. => ideas_of_reference:negated
Denies low mood, thought disorder or paranoia. => low_mood:negated thought_disorder:negated paranoia:negated
Did not appear low in mood or anxious. => low_mood:negated anxiety:negated
He was not withdrawn, aggressive or agitated. => social_withdrawal:negated aggression:negated agitation:negated
Denies low mood, anhedonia, guilt or hopelessness. => low_mood:negated anhedonia:negated guilt:negated hopelessness:negated
Denies poor sleep, poor appetite and low mood => disturbed_sleep:negated poor_appetite:negated low_mood:negated
No evidence of hallucinations, delusions and thought disorder. => hallucinations:negated delusions:negated thought_disorder:negated
Denies insomnia, appetite loss, irritability => poor_appetite:negated irritability:negated
No voices but remains paranoid => auditory_hallucinations:negated paranoia
No voices; paranoid => auditory_hallucinations:negated paranoia
No voices\nParanoid about neighbours => auditory_hallucinations:negated paranoia
no voices\nlow mood => auditory_hallucinations:negated low_mood
No aggression, tearful at times => aggression:negated tearfulness
No SI, sleep poor => suicidal_ideation:negated disturbed_sleep
Not suicidal, anxious => suicidal_ideation:negated anxiety
Neither elated nor irritable => elation:negated irritability:negated
Hallucinations and delusions were not elicited. => hallucinations:negated delusions:negated
Suicidal ideation denied. => suicidal_ideation:negated
Tearful, suicidal ideation was denied => tearfulness suicidal_ideation:negated
Anxious and not seen to be hallucinating => anxiety hallucinations:negated
He is not distressed by the voices. => auditory_hallucinations
She did not deny feeling hopeless => hopelessness
Not only anxious but also tearful => anxiety tearfulness
Did not attend because of anxiety => anxiety
The nightmares have now resolved => nightmares:negated
Irritable (not aggressive) and agitated => irritability aggression:negated agitation
No recurrence of her psychosis => F29:negated
Non-smoker => smoking:negated
Does not smoke or use cannabis => smoking:negated cannabis_use:negated
She doesn’t feel depressed => low_mood:negated
NO EVIDENCE OF THOUGHT DISORDER. APPEARS LOW IN MOOD. => thought_disorder:negated low_mood
Denies any problems with sleep or appetite => disturbed_sleep:negated poor_appetite:negated
No motivation and no energy => poor_motivation low_energy
He has no insight into his delusions => poor_insight delusions
No side effects from sertraline => sertraline
Does not smoke, vape or use cannabis. => cannabis_use:negated
There is insufficient evidence for a diagnosis of ADHD. => F90:negated
I do not think he is unwell. => poor_insight:negated
I do not think he has a depressive illness. => F32:negated !poor_insight
UDS neg for cannabis and cocaine. => cannabis_use:negated cocaine_use:negated
The voices have gone. => auditory_hallucinations:negated
No appetite suppression. => poor_appetite:negated
Responding to stimuli not apparent to others => hallucinations
Suicidal urges rated 0 all week => suicidal_ideation:negated
Denies palpitations, low mood, irritability. => low_mood:negated irritability:negated
No sleep problems or low mood. => low_mood:negated
Not as anxious as last week. => anxiety
Has not acted on suicidal thoughts. => suicidal_ideation
No injuries from headbanging. => self_harm
Never free of the voices. => auditory_hallucinations
Not interested in giving up cannabis. => cannabis_use
No physical cause for weight loss. => weight_loss
No heating at home and low in mood. => low_mood
Panic attacks are a thing of the past. => panic_attacks:negated
Urine drug screen was negative, including for cocaine. => cocaine_use:negated
Three years clean of heroin. => opioid_use:negated
"""

FORMS = r"""
Low mood: Y\nPoor sleep: no => low_mood disturbed_sleep:negated
Hallucinations: nil => hallucinations:negated
Hallucinations - none reported => hallucinations:negated
Hallucinations:\nNil => hallucinations:negated
Suicidal ideation: denied\nSelf-harm: yes => suicidal_ideation:negated self_harm
Suicidal thoughts? No. Self-harm? Yes. => suicidal_ideation:negated self_harm
Insight: poor => poor_insight
Insight: nil => poor_insight
Insight: good => poor_insight:negated
Sleep: poor Appetite: good => disturbed_sleep poor_appetite:negated
Mood: not depressed => low_mood:negated
Perception: no hallucinations => hallucinations:negated
Schizophrenia - no current concerns about risk => F20
Denies:\n- voices\n- paranoia\n\nTearful today => auditory_hallucinations:negated paranoia:negated tearfulness
[ ] Self-harm\n[x] Self-neglect => self_harm:negated self_neglect
Hearing voices? "No" => auditory_hallucinations:negated
Suicidal ideation: N => suicidal_ideation:negated
Risk of self-harm: low => self_harm:hypothetical
Sleep? Terrible => disturbed_sleep
"""

OPPOSITES = r"""
Good eye contact and rapport => poor_eye_contact:negated poor_rapport:negated
Sleeping well, euthymic => disturbed_sleep:negated low_mood:negated
Not sleeping well => disturbed_sleep
Sleep is not good => disturbed_sleep
Poor sleep and appetite => disturbed_sleep poor_appetite
Sleep, appetite and concentration are all poor => disturbed_sleep poor_appetite poor_concentration
Sleep good, appetite poor => disturbed_sleep:negated poor_appetite
Compliant with medication => poor_adherence:negated
Not compliant with medication => poor_adherence
"""

OTHER_PEOPLE = r"""
His wife has been struggling with his aggression. => aggression
He is tearful. Wife is in a refuge; she is having nightmares. => tearfulness nightmares:other_person
She is tearful. Her sister visited; she is having nightmares. => tearfulness nightmares
He is home. Wife rang. She reports nightmares and aggression. => nightmares aggression
Mother has schizophrenia. => F20:other_person
Mother reports he is paranoid. => paranoia
His wife has noticed poor memory => memory_problems
According to his mother he is hearing voices => auditory_hallucinations
Lives with his mother, who has dementia => F03:other_person
Argued with her sister and took an overdose => self_harm
Family history of bipolar disorder and depression => F31:other_person F32:other_person
Family history:\nFather - alcohol dependence\nOCD\n\nImpression: PTSD => F10:other_person F42:other_person F43
FH: depression\nLow mood for weeks => F32:other_person low_mood
Schizophrenia in a maternal uncle => F20:other_person
Brother takes lithium => lithium:other_person
Father died last year and she has been tearful since => tearfulness
He was assaulted outside a pub => aggression:other_person
I saw Mr Lee today. Mrs Lee is exhausted. Mr Lee is agitated. => low_energy:other_person agitation
Daughter rang. Her dad has dementia. => F03
Her daughter has autism. Mother rang about this. => F84:other_person
Mum supervises olanzapine 15mg => olanzapine
Her parents feel helpless => helplessness:other_person
Carer phoned (husband). He is worn out. => low_energy:other_person
Daughter is coping but tired. => low_energy:other_person
Wife tearful and not sleeping. => disturbed_sleep:other_person
Staff are anxious about his leave. => anxiety:other_person
Lost a friend to an overdose. => self_harm:other_person
"""

TIME = r"""
Low in mood since her husband died in 2020. => low_mood
In the past week she has felt suicidal. => suicidal_ideation
A history of increasing paranoia. => paranoia
Overdose in 2015. => self_harm:historical
History of bipolar disorder => F31
Diagnosed with schizophrenia in 2010 => F20
History of self-harm => self_harm:historical
Three week history of low mood => low_mood
Ex-smoker => smoking:historical
Drinks socially, gave up smoking => smoking:historical
Used to smoke cannabis => cannabis_use:historical
Hearing voices since 2015 => auditory_hallucinations
Low mood for the past 3 months => low_mood
Postnatal depression in 2012 => F32:historical
Past psychiatric history: schizophrenia, overdose => F20 self_harm:historical
Previously paranoid, now low in mood => paranoia:historical low_mood
Risks: previous violence => aggression:historical
Out of work since 2016 => unemployment
Tried to strangle his partner => aggression
Packed in smoking last month => smoking:historical
History of low mood for the past three months. => low_mood
Known history of self-harm. => self_harm:historical
Stopped smoking but has started again. => smoking
Trying to quit smoking. => smoking
Flashbacks of an assault in 2015. => flashbacks
In 2014, while depressed, she took an overdose. => self_harm:historical
Was homeless until last year. => homelessness:historical
"""

POSSIBILITIES = r"""
Asked about voices. => auditory_hallucinations:uncertain
Asked about voices, he confirmed they are still present. => auditory_hallucinations
?psychosis => F29:uncertain
Imp: ?ADHD, anxiety => F90:uncertain anxiety
Possible early dementia => F03:uncertain
Dementia cannot be ruled out => F03:uncertain
Referred for an autism assessment => F84:uncertain
Differential: schizophrenia, bipolar disorder => F20:uncertain F31:uncertain
Call if she becomes suicidal or starts hearing voices => suicidal_ideation:hypothetical auditory_hallucinations:hypothetical
Warned that it may cause insomnia, poor appetite and agitation => disturbed_sleep:hypothetical poor_appetite:hypothetical agitation:hypothetical
Monitor for confusion => confusion:hypothetical
Thoughts of self-harm => self_harm:hypothetical
Early warning signs: poor sleep, paranoia => disturbed_sleep:hypothetical paranoia:hypothetical
Says he would be better off dead => suicidal_ideation
Amber signs: feeling irritable, not eating => irritability:hypothetical poor_appetite:hypothetical
When he relapses he becomes paranoid => paranoia:hypothetical
Plans to jump from a bridge => suicidal_ideation
Possible trigger for low mood is debt. => low_mood
Can become aggressive during personal care. => aggression
Unable to establish whether she remains suicidal. => suicidal_ideation:uncertain
Relapse is usually heralded by poor sleep. => disturbed_sleep:hypothetical
"""

DRUGS = r"""
He wants to stop his olanzapine. => olanzapine
Consider clozapine => clozapine:hypothetical
She was offered sertraline => sertraline:hypothetical
Olanzapine offered but declined => olanzapine:hypothetical
Refused his olanzapine this morning => olanzapine poor_adherence
Stop risperidone and start aripiprazole => risperidone:stopped aripiprazole
Doing well, stopped sertraline last month => sertraline:stopped
Fluoxetine and citalopram were stopped => fluoxetine:stopped citalopram:stopped
On lithium, sertraline stopped => lithium sertraline:stopped
Switched from olanzapine to aripiprazole => olanzapine:stopped aripiprazole
Switch olanzapine to aripiprazole => olanzapine:stopped aripiprazole
Olanzapine was switched to aripiprazole => olanzapine:stopped aripiprazole
Olanzapine was replaced by aripiprazole => olanzapine:stopped aripiprazole
Aripiprazole in place of olanzapine => olanzapine:stopped aripiprazole
Lithium was withdrawn => lithium:stopped !social_withdrawal
Do not stop lithium => lithium
Allergic to haloperidol => haloperidol:allergy
Allergies: lamotrigine, carbamazepine\nMedication: lithium => lamotrigine:allergy carbamazepine:allergy lithium
No known allergies. Takes lithium. => lithium
Allergies: none, on sertraline 50mg => sertraline
Previously tried fluoxetine, now on sertraline => fluoxetine:historical sertraline
No longer taking zopiclone => zopiclone:stopped
Sertraline => sertraline
She finds that sertraline has been very good for her => sertraline
He remains well and continues to take olanzapine every night at home => olanzapine
Xeplion given => paliperidone depot_injection
Has not missed any lithium. => lithium poor_adherence:negated
Denies missing any lithium => lithium poor_adherence:negated
Has not refused clozapine this week => clozapine poor_adherence:negated
Does not want to stop lithium => lithium
There is no reason to discontinue clozapine => clozapine
She is reluctant to come off venlafaxine => venlafaxine
Advised not to stop sertraline suddenly => sertraline
Lithium should not be stopped abruptly => lithium
Medication stopped during admission\nFluoxetine 20mg => fluoxetine:stopped
Lurasidone or cariprazine would both be reasonable => lurasidone:hypothetical cariprazine:hypothetical
The quetiapine he had in respite care has been discontinued. => quetiapine:stopped
She has a history of epilepsy treated with lamotrigine => lamotrigine
He would rather not take sertraline. => sertraline:hypothetical
Mirtazapine was no good. => mirtazapine:historical
Got on badly with risperidone. => risperidone:historical
"""

WRAPPING = r"""
On direct questioning today she told me that she has not had any\nhallucinations or\nsuicidal thoughts. => hallucinations:negated suicidal_ideation:negated
On examination this morning there was no evidence of formal thought\ndisorder, delusions or hallucinations. => thought_disorder:negated delusions:negated
He denies\r\nhearing voices => auditory_hallucinations:negated
Seen by Dr. Smith, no evidence per Dr. Smith of psychosis => F29:negated
"""

WORDING = r"""
Energy remains low => low_energy !low_mood
Mood good, sodium low => low_mood:negated
He does not want to live in a hostel. => !suicidal_ideation
Mood - low and anxious => low_mood anxiety
Mood swings and low energy => mood_instability low_energy !low_mood
Socially isolated, pacing up and down => poor_social_support agitation
SOB, BP remains elevated => !tearfulness !elation
"I can't be bothered to do anything" => poor_motivation
He believes the neighbours are trying to poison him => persecutory_ideation
Persecutory delusions => persecutory_ideation delusions
Auditory and visual hallucinations => auditory_hallucinations visual_hallucinations hallucinations
Disorganized speech, disoriented => thought_disorder confusion
halucinations, anxeity, on olanzepine => hallucinations anxiety olanzapine
On Prozac, Zoloft and Keppra => fluoxetine sertraline levetiracetam
F20.0 => F20
Dx f33.1, F431 => F33 F43
Paranoid schizophrenia => F20 !paranoia
Emotionally unstable personality disorder => F60 !mood_instability
Has ADD => F90
Add an evening visit => !F90
ECG: ST depression => !F32
SOB on exertion => !tearfulness
Irritable bowel syndrome => !irritability
Pleaded guilty => !guilt
The application was withdrawn => !social_withdrawal
He voiced no concerns => !auditory_hallucinations
A contusion of the scalp => !confusion
Sertraline 50mg OD => sertraline !self_harm
Goes off the ward for cigarettes => smoking
On leave she was withdrawn => social_withdrawal
Leave was withdrawn => !social_withdrawal
Three nightmares a week => nightmares
Parking was a nightmare => !nightmares
Smokes cannabis => cannabis_use !smoking
Sleep hygiene advice => !disturbed_sleep
GAD-7 score 4 => !F41
Has considered hanging himself => suicidal_ideation
Refuses to believe he has schizophrenia => poor_insight
The cough is on going. => !overactivity
Light headed but otherwise well => !aggression
Heart rate increased => !pressured_speech
Fever, anorexia, vomiting => !F50
No known family history of fits => !poor_social_support
Says his temperature spiked => !persecutory_ideation
Worn out and low this week => low_energy low_mood
Her iron is rather low => !low_mood
Face showed almost no expression => blunted_affect
Lies awake worrying => disturbed_sleep anxiety
Elevated and irritable mood => elation irritability
Thinks the neighbour means to do her harm => persecutory_ideation
I think recurrent depressive disorder is right => F33 !thought_disorder
The broken lift is depressing => !F32
Thinks about not being here. => suicidal_ideation
Doesn't think things will ever get better. => hopelessness
No improvement in sleep. => disturbed_sleep
Spent the shift in his bedroom. => social_withdrawal
Punched herself in the face. => self_harm
Keeps waking. => disturbed_sleep
"""

USERS_TERMS = r"""
No change in cough, chest pain or fever. => pain:negated
No change in the effusion or the nodule. => effusion
Resolution of the small left basal effusion. => effusion:negated
No fever, chills or chest pain. => pain:negated
The lungs are clear without effusion or pneumothorax. => effusion:negated
Effusion is not seen. => effusion:negated
There is no pneumothorax but a small effusion persists. => effusion
No pneumothorax and a small effusion. => effusion
No change in the left effusion. => effusion
No consolidation to suggest an effusion. => effusion:negated
Denies recent travel, sick contacts, speech disturbance, or chest pain. => pain:negated
He denies dyspnoea, but has CHEST PAIN. => pain
Chest pain: none => pain:negated
Chest-pain free overnight. => pain:negated
Mother had chest pain. => pain:other_person
Return if chest pain recurs. => pain:hypothetical
Cannot exclude an effusion. => effusion:uncertain
Gram negative rods in the effusion => effusion
No pain when walking or chest pain. => pain:negated
Does not use any warfarin. => warfarin:negated
Man with no cardiac history admitted with chest pain. => pain
Warfarin stopped. => warfarin:stopped
CT without IV contrast shows an effusion. => effusion
No nodule is seen, effusion is present. => effusion
No nodule is seen, nor effusion. => effusion:negated
No murmur, 2 cm effusion. => effusion
No wall motion abnormality mild effusion => effusion
No consolidation or even trivial effusion. => effusion:negated
She had a negative workup for chest pain. => pain:negated
Denies cough since the operation, fever or chest pain. => pain:negated
No wheeze and left effusion is large. => effusion
The heart is not enlarged and shows effusion. => effusion
We have not identified any effusion. => effusion:negated
No scars, no distension, chest pain on palpation. => pain
No scars, no distension, chest pain or fever. => pain:negated
Effusion with no nodule, and the culture is negative. => effusion
A man with no allergies developed chest pain. => pain
Has not had fever or experienced chest pain. => pain:negated
The effusion has gone down. => effusion
Para 0 with chest pain. => pain
A never smoker with chest pain. => pain
Two attacks of chest pain, neither of which needed admission. => pain
No MR evidence of effusion. => effusion:negated
No AS, MR or effusion. => effusion:negated
Denies cough RESPIRATORY: Chest pain. => pain
Denies fever, decreased appetite, chest pain. => pain:negated
No sleep problems or chest pain. => pain:negated
No cough while walking, fever or chest pain. => pain:negated
No changes to suggest effusion. => effusion:negated
Findings are inconsistent with effusion. => effusion:negated
A bulge not resulting in significant effusion. => effusion:negated
No 2nd or 3rd effusion. => effusion:negated
Effusion - resolved. => effusion:negated
Chest pain: The patient denies. => pain:negated
Negative right effusion. => effusion:negated
Passed without resistance to the pleura where effusion was seen. => effusion
The effusion was not seen previously. => effusion
No fever, no nausea, chest pain. => pain:negated
No mass, soft tissue swelling, effusion. => effusion:negated
No evidence of C. diff or effusion. => effusion:negated
No features which suggest effusion. => effusion:negated
No findings to explain chest pain. => pain
Denies any improvement in chest pain. => pain
No acute disease with chronic effusion. => effusion
No surrounding effusion. => effusion:negated
No mild, moderate or severe effusion. => effusion:negated
She has not been bothered by chest pain. => pain:negated
Denies problems with chronic chest pain. => pain:negated
No type I block or effusion. => effusion:negated
No dyspnea with minimal exertion or chest pain. => pain:negated
"""


def cases(*tables):
    return [line.split(" => ") for table in tables for line in table.strip().splitlines()]


def check(extractor, text, expected):
    mentions = extractor.extract(text.replace(r"\n", "\n").replace(r"\r", "\r"))
    for reading in expected.split():
        concept, _, modifier = reading.lstrip("!").partition(":")
        found = [mention for mention in mentions if mention.concept == concept]
        if reading.startswith("!"):
            assert not found
        elif modifier:
            assert found, concept
            assert all(modifier in each.modifiers and not each.present for each in found), found
        else:
            assert any(mention.present for mention in found), (concept, found)


@pytest.mark.parametrize(
    ("text", "expected"),
    cases(
        REPORTED_FAULTS,
        NEGATION,
        FORMS,
        OPPOSITES,
        OTHER_PEOPLE,
        TIME,
        POSSIBILITIES,
        DRUGS,
        WRAPPING,
        WORDING,
    ),
)
def test_reading(extractor, text, expected):
    check(extractor, text, expected)


@pytest.mark.parametrize(("text", "expected"), cases(USERS_TERMS))
def test_users_terms_get_the_same_context(text, expected):
    terms = [
        Term("pain", "symptom", "chest pain"),
        Term("effusion", "finding", "effusion"),
        Term("warfarin", "medication", "warfarin"),
    ]
    check(Extractor(terms), text, expected)


def test_a_denial_carries_through_a_long_review_of_systems():
    text = f"She denies {'joint swelling, ' * 35}or chest pain."
    check(Extractor([Term("pain", "symptom", "chest pain")]), text, "pain:negated")
