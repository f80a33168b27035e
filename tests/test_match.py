import pytest


@pytest.mark.parametrize(
    ("value", "requirement", "status", "words"),
    [
        ("5", "= 3", 0, "at least '3', as a number"),
        ("5", ">=3", 1, "You may have meant '>= 3'"),
        ("GPU", "!= GPU", 1, "crashes Nova's scheduler"),
        ("b", "<or> a <or> b", 0, "equal 'a' or 'b'"),
        ("10", "s< 9", 0, "sort before '9', as text"),
        ("ssd,nvme", "nvme", 1, "So there it matches"),
        ("-5", "<= -3", 0, "at most '-3'"),
        ("-x", "<in> x", 0, "contain 'x'"),
        ("--fast", "--fast", 0, "no operator"),
    ],
)
def test_match_says_how_nova_reads_it(dryfit, value, requirement, status, words):
    result = dryfit("match", value, requirement)
    assert result.status == status
    assert words in " ".join(result.out.split())


def test_a_value_that_looks_like_an_option_follows_two_dashes(dryfit):
    assert dryfit("match", "--", "-fast", "-fast").status == 0


def test_json(dryfit):
    answer = dryfit("match", "-f", "json", "ssd,nvme", "<all-in> ssd nvme").json()
    assert (answer["operator"], answer["operands"], answer["compares"]) == ("<all-in>", ["ssd", "nvme"], "text")
    assert (answer["result"], answer["as_aggregate"]) == ("match", "no match")
    assert [tip["code"] for tip in answer["advice"]] == ["spec-all-in-pieces"]
