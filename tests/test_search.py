import pytest

from grader.model.search import search_text, search_words

FOUND = [
    ("lukasz", "Łukasz Sample"),
    ("Łukasz", "Lukasz Sample"),
    ("soren", "SØREN Sample"),
    ("José García", "Garci\u0301a, Jose\u0301"),
    ("strasse", "Straße"),
    ("isik", "İpek Işık"),  # noqa: RUF001
    ("dang", "Đặng Thị"),
    ("obrien", "O\u2019Brien"),
    ("marie anne", "Anne-Marie"),
    ("ΟΔΥΣ", "Οδυσσέας"),
    ("李", "李明"),
]
NOT_FOUND = [("jose lopez", "García, José"), ("王", "李明"), ("s12", "s1 2")]


@pytest.mark.parametrize(("search", "name"), FOUND + NOT_FOUND)
def test_search_ignores_case_accents_and_word_order(search, name):
    found = all(word in search_text(name) for word in search_words(search))
    assert found == ((search, name) in FOUND)
