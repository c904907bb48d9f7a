import pytest

from bot.workspace.front_matter import split


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ('"Recap" #don\'t rename', "Recap"),
        ('"Recap"\n  #note', "Recap"),
        ("Recap\n  #gate: true", "Recap"),
        ("Recap  # a comment", "Recap"),
        ('Write the "Spring" #launch post', 'Write the "Spring" #launch post'),
        ("Fix issue # 3\n  and #4 today", "Fix issue # 3 and #4 today"),
        ("|\n  # Title\n  a #tag", "# Title\na #tag"),
    ],
)
def test_a_hashtag_is_text_and_a_comment_is_not(typed, value):
    fields, _ = split(f"---\nprompt: {typed}\ntime: 9 #am\n---")
    assert (fields["prompt"].strip(), fields["time"]) == (value, "9")
