from hypothesis import given, settings
from hypothesis import strategies as st
from nltk.stem.porter import PorterStemmer

from core.text import stemming
from core.text.lexicon import load_lexicon
from core.text.stemming import porter_stem

NLTK = PorterStemmer()
ENDINGS = [*stemming._STEP_2, *stemming._STEP_3, *stemming._STEP_4]
ENDINGS += ["s", "ies", "ied", "eed", "ed", "ing", "ly", "alli", "logi", "ion", "ll"]


def test_every_word_of_the_lexicon_gets_nltks_stem():
    words = {word + end for word, _ in load_lexicon()._entries for end in ("", "s", "ing")}
    words = {word.lower() for word in (*words, *stemming._IRREGULAR) if len(word) > 2}
    assert len(words) > 100_000
    assert [word for word in words if porter_stem(word) != NLTK.stem(word)] == []


@settings(max_examples=1000)
@given(st.lists(st.sampled_from([*"aeiyybltsw1", *ENDINGS]), min_size=3, max_size=5).map("".join))
def test_invented_words_get_nltks_stem(word):
    assert porter_stem(word) == NLTK.stem(word)
