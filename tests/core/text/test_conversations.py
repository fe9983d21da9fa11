import pytest

from core.text.conversations import Turn, conversation_turns, is_conversation, is_message

CHAT = "Customer: My parcel is late.\nAgent: Shall I send another?\nCustomer: Yes, please."
MAILS = [
    "From: Ann Lee\nSubject: Visit\n\nCan you come on Monday?",
    "From: Bo Ek\nSubject: Re: Visit\n\nI can only come on Tuesday.",
]
ASKED = Turn("Ann Lee", ["Can you come on Monday?"])
ANSWERED = Turn("Bo Ek", ["I can only come on Tuesday."])


@pytest.mark.parametrize(
    "text",
    [
        CHAT,
        CHAT.replace("\n", " "),
        "[09:02] mia: is checkout down?\n[09:03] raj: yes\n[09:04] mia: restarting it",
        "Anna: I finished the import.\nBen: I am stuck on the login.\nCarla: I will help Ben.",
        "Ms Holt: Why was the ferry late?\nMr Ek: " + "We lacked a crew. The wind was high. " * 5,
        "\n\n".join(MAILS),
    ],
)
def test_chats_meetings_and_threads_are_conversations(text):
    assert is_conversation(text)


@pytest.mark.parametrize(
    "text",
    [
        'The mayor said: "I will resign."\nHer rival added: "You should."\nThe mayor said: "Why?"',
        "The ferry stops in May. Fares were frozen. Few use it. It is old.\n" + CHAT,
        "Background: Asthma is common.\nMethods: We enrolled 40 people.\nResults: Symptoms fell.",
        "Item: A red lamp.\nPrice: Ten euros.\nItem: A desk.\nPrice: Ninety euros.",
        "Evicted: A man left. " + 'He said "I am sad". ' * 9 + "Empty: We saw his flat.",
        MAILS[0],
        "",
    ],
)
def test_quotations_headings_and_single_mails_are_not(text):
    assert not is_conversation(text)


@pytest.mark.parametrize("mails", [MAILS, MAILS[::-1]])
def test_a_thread_is_read_from_its_oldest_mail(mails):
    assert conversation_turns("\n\n".join(mails)) == [ASKED, ANSWERED]


def test_a_reply_comes_after_the_mail_that_it_quotes():
    quoted = "On 3 March 2025 at 10:02, Ann Lee wrote:\n> Can you come\n> on Monday?"
    assert conversation_turns(f"Yes.\n\n{quoted}") == [ASKED, Turn("Sender", ["Yes."])]


def test_times_and_hesitations_are_left_out():
    text = "[09:02] Ann: It is um ready.\n[09:03] Bo: Mm-hmm.\n[09:04] Ann: It ships at 10:30."
    assert conversation_turns(text) == [Turn("Ann", ["It is ready.", "It ships at 10:30."])]


@pytest.mark.parametrize("title", ["Export\n\n", "Our call.\nDate: 3 May\n"])
def test_a_title_does_not_turn_a_conversation_round(title):
    text = CHAT if "Date" in title else "\n\n".join(MAILS)
    assert conversation_turns(title + text)[1:] == conversation_turns(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("My lamp came broken. The box was wet. Please refund the 40 euros.", True),
        ("Our export fails with error 504. Could you roll the update back?", True),
        (MAILS[0], True),
        ('The mayor resigned. "Could you blame me? I am tired," she said.', False),
        ("The pool shuts in April. Lessons move to May. The gym stays open. Please note.", False),
        ("The pool shuts in April. Lessons move to May. We will refund your fees.", True),
        ("I burned the toast, and then I missed my bus.", True),
        ("I would like a refund. " + "My lamp came broken. " * 100, False),
        ('"I am tired."', False),
    ],
)
def test_a_message_is_short_and_in_its_writers_own_voice(text, expected):
    assert is_message(text) == expected
